#pragma once

#include <string>

#include "validator/analysis/case_file.hpp"

namespace fleetvet::report {

/// The page for a vendor. It ends with the records, which `import` reads from it.
[[nodiscard]] std::string case_page(const validator::CaseFile& file);

}  // namespace fleetvet::report

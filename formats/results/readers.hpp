#pragma once

#include <string>
#include <string_view>

#include "formats/results/import_options.hpp"

namespace fleetvet::formats {

[[nodiscard]] bool looks_like_records(std::string_view text);
[[nodiscard]] Reading read_records(std::string_view text, const std::string& file,
                                   const ImportOptions& options);

/// The page that `fleetvet evidence` writes.
[[nodiscard]] bool looks_like_evidence(std::string_view text);
[[nodiscard]] Reading read_evidence(std::string_view text, const std::string& file,
                                    const ImportOptions& options);

[[nodiscard]] Reading read_table(std::string_view text, const std::string& file,
                                 const ImportOptions& options);

}  // namespace fleetvet::formats

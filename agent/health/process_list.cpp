#include "agent/health/process_list.hpp"

#include "core/base/text.hpp"
#include "platform/files.hpp"

namespace fleetvet::agent {

bool has_process(const std::filesystem::path& root, std::string_view program) {
    const std::string_view name = program.substr(0, 15);  // all that the kernel keeps
    std::error_code error;
    for (std::filesystem::directory_iterator entry(root / "proc", error), end; !error && entry != end;
         entry.increment(error)) {
        if (is_digit(entry->path().filename().native()[0]) &&
            platform::read_attribute(entry->path() / "comm").value_or("").starts_with(name))
            return true;
    }
    return false;
}

}  // namespace fleetvet::agent

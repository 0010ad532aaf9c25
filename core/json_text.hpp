#pragma once

#include <string>

namespace fleetvet {

/// A value of nlohmann-json on one line. Bytes that are not UTF-8 are replaced, where the library would
/// throw.
template <typename Json>
[[nodiscard]] std::string dump_json(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace fleetvet

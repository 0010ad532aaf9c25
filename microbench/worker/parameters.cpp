#include "microbench/worker/parameters.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace fleetvet::microbench {

Parameters::Parameters(std::span<const std::string> arguments) {
    for (const std::string& argument : arguments) {
        const std::size_t equals = argument.find('=');
        if (equals == std::string::npos) throw Error("the argument {} is not name=value", quoted(argument));
        values_[argument.substr(0, equals)] = argument.substr(equals + 1);
    }
}

const std::string* Parameters::find(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : &found->second;
}

std::string Parameters::text(std::string_view name, std::string_view fallback) const {
    const std::string* value = find(name);
    return value != nullptr ? *value : std::string(fallback);
}

std::size_t Parameters::count(std::string_view name, std::size_t fallback) const {
    const std::string* value = find(name);
    if (value == nullptr) return fallback;
    const auto count = parse_integer(*value);
    if (!count || *count < 1) throw Error("{} must be a whole number above 0, not {}", name, quoted(*value));
    return static_cast<std::size_t>(*count);
}

double Parameters::number(std::string_view name, double fallback) const {
    const std::string* value = find(name);
    if (value == nullptr) return fallback;
    const auto number = parse_number(*value);
    if (!number) throw Error("{} must be a number, not {}", name, quoted(*value));
    return *number;
}

std::uint64_t Parameters::size_bytes(std::string_view name, std::uint64_t fallback) const {
    const std::string* value = find(name);
    return value != nullptr ? parse_size_bytes(*value) : fallback;
}

Duration Parameters::duration(std::string_view name, Duration fallback) const {
    const std::string* value = find(name);
    return value != nullptr ? parse_duration(*value) : fallback;
}

std::vector<std::string> Parameters::list(std::string_view name, std::string_view fallback) const {
    std::vector<std::string> items = split(text(name, fallback), ',');
    for (std::string& item : items) item = std::string(trim(item));
    return items;
}

std::set<std::string> Parameters::choices(std::string_view name, std::string_view fallback,
                                          const std::vector<std::string>& known) const {
    std::set<std::string> chosen;
    for (const std::string& item : list(name, fallback)) {
        if (std::ranges::count(known, item) == 0)
            throw Error("{} has {}; {}", name, quoted(item), suggest(item, known));
        chosen.insert(item);
    }
    if (chosen.empty()) throw Error("{} is empty; it takes {}", name, join(known, ", "));
    return chosen;
}

StepBounds Parameters::step_bounds(StepBounds fallback) const {
    // A default yields to the other bound where only that one is given.
    const std::size_t most = count("max_steps", std::max(fallback.max_steps, count("min_steps", 1)));
    const std::size_t least = count("min_steps", std::min(fallback.min_steps, most));
    if (least > most) throw Error("min_steps ({}) is above max_steps ({})", least, most);
    return {least, most, duration("max_time", fallback.max_time)};
}

}  // namespace fleetvet::microbench

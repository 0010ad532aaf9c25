#include "validator/analysis/nightly_values.hpp"

#include <algorithm>
#include <functional>

#include "core/stats/ecdf.hpp"

namespace fleetvet::validator {
namespace {

UnitHistory one_a_night(const UnitHistory& results) {
    UnitHistory nights;
    std::vector<double> values;
    for (std::size_t i = 0; i < results.size(); ++i) {
        if (i > 0 && results[i].treatment != results[i - 1].treatment) values.clear();
        values.push_back(results[i].value);
        if (i + 1 < results.size() && results[i + 1].period == results[i].period) continue;
        nights.push_back(results[i]);
        if (values.size() > 1) nights.back().value = median_of(values);
        values.clear();
    }
    return nights;
}

}  // namespace

UnitHistory nightly_values(std::vector<UnitHistory> devices) {
    for (UnitHistory& device : devices) device = one_a_night(device);
    if (std::ranges::any_of(devices, has_both_sides)) std::erase_if(devices, std::not_fn(has_both_sides));
    std::size_t most = 0;
    for (const UnitHistory& device : devices) most = std::max(most, device.size());
    std::erase_if(devices, [&](const UnitHistory& device) { return 2 * device.size() <= most; });

    UnitHistory nights;
    for (Observation night : devices.front()) {
        std::size_t present = 0;
        night.value = 0;
        for (const UnitHistory& device : devices) {
            const auto own = std::ranges::lower_bound(device, night.period, {}, &Observation::period);
            if (own == device.end() || own->period != night.period || own->treatment != night.treatment)
                break;
            night.value += (own->value - night.value) / static_cast<double>(++present);
        }
        if (present == devices.size()) nights.push_back(night);
    }
    return nights;
}

}  // namespace fleetvet::validator

#include "selector/risk/node_features.hpp"

#include <algorithm>
#include <cmath>

namespace fleetvet::selector {

void NodeFeatures::fail(Time time, const std::string& category) {
    if (down) return;
    watch(time, watched);
    days_to_last_incident = days_counted;
    last_up_days = std::max(0.0, in_days(time - changed));
    for (std::size_t i = 0; i < recent.size(); ++i) recent[i] *= std::exp(-last_up_days / fading_days[i]);
    ++incidents;
    ++categories[category];
    last_category = category;
    changed = time;
    down = true;
}

void NodeFeatures::repair(Time time) {
    if (!down) return;
    watch(time, watched);
    last_down_days = in_days(time - changed);
    for (std::size_t i = 0; i < recent.size(); ++i)
        recent[i] = 1 + recent[i] * std::exp(-std::max(0.0, last_down_days) / fading_days[i]);
    changed = time;
    down = false;
}

void NodeFeatures::watch(Time time, bool is_watched) {
    days_counted = days_served(time);
    counted_to = time;
    watched = is_watched;
}

double NodeFeatures::days_served(Time time) const {
    return days_counted + (watched && !down && time > counted_to ? in_days(time - counted_to) : 0);
}

}  // namespace fleetvet::selector

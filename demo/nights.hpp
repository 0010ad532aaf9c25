#pragma once

// The nights of `fleetvet demo`. The real rules judge, hold, repair, release and tell; only the nodes and
// the site's commands are made up. The holds are only recorded, so `release` needs no scheduler.

#include <functional>
#include <string>
#include <vector>

#include "demo/fleet.hpp"
#include "fleet/analysis/fleet_view.hpp"

namespace fleetvet::demo {

/// What one night's message said of the node that goes round the loop.
struct Told {
    Time night = unknown_time;
    std::vector<std::string> lines;
};

struct LivedNights {
    Judgement judgement;  ///< Of the last night.
    std::vector<Told> loop;
};

/// Stores each night's results, and deals with them as `nightly --act` would.
[[nodiscard]] LivedNights live_through(
    fleet::FleetView& view, const DemoFleet& fleet,
    const std::function<void(std::size_t done, std::size_t nights)>& progress = {});

}  // namespace fleetvet::demo

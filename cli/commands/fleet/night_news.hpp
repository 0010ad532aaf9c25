#pragma once

// What `nightly` announces, and how its summary puts that first.

#include <exception>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/announce.hpp"
#include "fleet/nightly/nightly.hpp"
#include "report/text/terminal.hpp"

namespace fleetvet::cli {

class NightNews {
public:
    explicit NightNews(Session& session) : session_(session) {}

    /// Once the controller has its lock. A night that was killed is told of now, since this one may be too.
    void begin(history::Store& store);

    /// Adds any failure to deliver to the report's warnings. A signal may also have come during repairs.
    void finish(history::Store& store, fleet::NightReport& report, bool has_engine, bool was_signalled);

    /// For what stopped the command before `finish`. A mistake that a person has just typed is not told.
    void fail(const std::exception& error) noexcept;

    /// The verdicts, with all that is new first.
    [[nodiscard]] std::string format(const fleet::NightReport& report, const report::TextStyle& style) const;

    /// The report's actions that `format` leaves out: those that are only planned, or are no news.
    [[nodiscard]] std::vector<QuarantineAction> other_actions(const fleet::NightReport& report) const;

    void add_to(report::JsonText& json) const;

private:
    void take(Announced announced);

    Session& session_;
    Announced announced_;
    std::set<std::string> new_nodes_;
    std::optional<Time> begun_;
    bool has_finished_ = false;
};

}  // namespace fleetvet::cli

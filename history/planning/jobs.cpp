#include "history/planning/jobs.hpp"

#include <algorithm>

#include "history/sqlite/connection.hpp"

namespace fleetvet::history {

std::size_t add_jobs(Store& store, std::span<const FinishedJob> jobs) {
    // In the table's own order they are stored several times as fast.
    std::vector<const FinishedJob*> in_order;
    for (const FinishedJob& job : jobs) in_order.push_back(&job);
    std::ranges::stable_sort(in_order, {}, &FinishedJob::end);
    return guarded(store.path(), [&] {
        Transaction transaction(store, Transaction::Mode::write);
        std::size_t added = 0;
        for (const FinishedJob* job : in_order) {
            added += static_cast<std::size_t>(
                store.connection()
                    .query("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", micros(job->end),
                           job->id, job->nodes, micros(job->start), static_cast<int>(job->outcome), job->user,
                           job->partition, job->failed_node)
                    .exec());
        }
        transaction.commit();
        return added;
    });
}

Time start_of_offender_window(Store& store, Time until) {
    return guarded(store.path(), [&] {
        const Duration last{Connection::integer(
            store.connection().query("SELECT max(ended) FROM jobs WHERE ended <= ?", micros(until)))};
        return Time{last} - offender_window;
    });
}

std::vector<FinishedJob> load_jobs(Store& store, Time since, Time until) {
    return guarded(store.path(), [&] {
        SQLite::Statement& rows = store.connection().query(
            "SELECT id, user, queue, nodes, failed_node, began, ended, outcome FROM jobs WHERE ended BETWEEN "
            "? AND ? "
            "ORDER BY ended",
            micros(since), micros(until));
        std::vector<FinishedJob> jobs;
        while (rows.executeStep()) {
            const auto text = [&](int column) { return rows.getColumn(column).getString(); };
            const int outcome = rows.getColumn(7).getInt();
            if (outcome < 0 || outcome > static_cast<int>(FinishedJob::Outcome::node_failure))
                store.connection().fail_damaged("a job has an unknown outcome");
            jobs.push_back({text(0), text(1), text(2), text(3), text(4), time_in(rows, 5), time_in(rows, 6),
                            static_cast<FinishedJob::Outcome>(outcome)});
        }
        return jobs;
    });
}

std::size_t delete_jobs(Store& store, Time since, Time until, bool dry_run) {
    return guarded(store.path(), [&] {
        Connection& connection = store.connection();
        return static_cast<std::size_t>(
            dry_run
                ? Connection::integer(connection.query(
                      "SELECT count(*) FROM jobs WHERE ended BETWEEN ? AND ?", micros(since), micros(until)))
                : connection
                      .query("DELETE FROM jobs WHERE ended BETWEEN ? AND ?", micros(since), micros(until))
                      .exec());
    });
}

}  // namespace fleetvet::history

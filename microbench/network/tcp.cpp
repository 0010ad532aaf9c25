/* benchmark:
summary: TCP bandwidth and latency between two nodes
hardware: host
timeout: 5m
parameters:
  streams: {kind: count, summary: connections in each direction}
shares: [pairs, steps, members]
*/

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "core/base/text.hpp"
#include "microbench/host/placement.hpp"
#include "microbench/network/pair.hpp"
#include "microbench/network/wire.hpp"
#include "microbench/worker/fault.hpp"
#include "microbench/worker/parameters.hpp"

namespace fleetvet::microbench {
namespace {

using namespace std::chrono_literals;

/// On a link that the CPU bounds, half as many calls of the kernel give about a tenth more than 128 KiB does.
constexpr std::size_t block_bytes = 256 << 10;
/// The block repeats after this, so that what it is compared with stays in the nearest cache.
constexpr std::size_t period_bytes = 8 << 10;
constexpr std::size_t max_streams = 128;

/// Makes the data connections of a pair. Both ends ask for the same numbers of them, in the same order.
class ConnectionFactory {
public:
    ConnectionFactory(const Membership& membership, Pair& pair, Duration patience)
        : membership_(membership), partner_(pair.partner_rank()), patience_(patience) {
        if (pair.leads()) listener_.emplace(membership.listen());
        pair.swap();
    }

    [[nodiscard]] std::vector<Connection> connect(std::size_t count) {
        std::vector<Connection> connections;
        while (connections.size() < count) connections.push_back(next());
        return connections;
    }

private:
    Connection next() {
        const Deadline deadline(patience_);
        ++made_;
        if (!listener_) return membership_.call(partner_, made_, deadline);
        const std::string& name = membership_.members[partner_];
        while (std::optional<Listener::Caller> caller = listener_->accept(deadline)) {
            if (caller->number == made_) return {std::move(caller->socket), name};
        }
        throw Fault(Outcome::timeout, "{} opened no connection within {}", name, format_duration(patience_));
    }

    const Membership& membership_;
    std::size_t partner_;
    Duration patience_;
    std::optional<Listener> listener_;
    std::uint32_t made_ = 0;
};

/// A thread for each connection, which sends one block over and over or checks that it arrives so.
class Streams {
public:
    Streams(std::vector<Connection> outgoing, std::vector<Connection> incoming, std::string_view block)
        : outgoing_(std::move(outgoing)), incoming_(std::move(incoming)), block_(block) {
        for (const Connection& connection : outgoing_) threads_.emplace_back([&] { send(connection); });
        for (const Connection& connection : incoming_) threads_.emplace_back([&] { receive(connection); });
    }

    ~Streams() {
        for (const Connection& connection : outgoing_) connection.hang_up();
        for (const Connection& connection : incoming_) connection.hang_up();
    }

    [[nodiscard]] bool is_damaged() const { return damaged_; }

    /// Throws once a stream has ended, since the others' rate would pass for that of all.
    [[nodiscard]] Arrivals arrivals() {
        if (ended_) throw Fault(Outcome::error, "the peer closed a connection during the test");
        const std::lock_guard lock(counting_);
        return arrivals_;
    }

private:
    void send(const Connection& connection) const {
        for (std::size_t at = 0; const std::size_t sent = connection.send_some(block_.substr(at));)
            at = (at + sent) % block_.size();
    }

    [[nodiscard]] bool is_pattern(std::string_view bytes, std::size_t start) const {
        for (std::size_t at = 0; at < bytes.size(); at += period_bytes) {
            if (!block_.substr(start).starts_with(bytes.substr(at, period_bytes))) return false;
        }
        return true;
    }

    void receive(const Connection& connection) {
        const Buffer buffer(block_bytes);
        const std::span<char> room = buffer.as<char>();
        for (std::size_t at = 0; const std::size_t got = connection.receive_some(room);) {
            if (!is_pattern({room.data(), got}, at)) damaged_ = true;
            at = (at + got) % period_bytes;
            const std::lock_guard lock(counting_);
            arrivals_ = {arrivals_.bytes + got, std::chrono::steady_clock::now()};
        }
        ended_ = true;
    }

    std::vector<Connection> outgoing_;
    std::vector<Connection> incoming_;
    std::string_view block_;
    std::mutex counting_;
    Arrivals arrivals_;
    std::atomic<bool> damaged_ = false;
    std::atomic<bool> ended_ = false;
    std::vector<std::jthread> threads_;
};

class TcpTest {
public:
    TcpTest(const Membership& membership, Pair& pair, const PairPlan& plan, std::size_t streams)
        : pair_(pair), plan_(plan), streams_(streams), switchboard_(membership, pair, plan.stall_timeout) {
        for (std::size_t at = 0; at < block_bytes; at += period_bytes)
            fill_pattern({&block_.as<char>()[at], period_bytes}, 1);
    }

    /// The receiver measures, since a sender sees only its own buffers fill.
    void flow(bool sends, bool receives) {
        std::vector<Connection> from_leader =
            switchboard_.connect((pair_.leads() ? sends : receives) ? streams_ : 0);
        std::vector<Connection> to_leader =
            switchboard_.connect((pair_.leads() ? receives : sends) ? streams_ : 0);
        if (!pair_.leads()) from_leader.swap(to_leader);
        pair_.swap();
        Streams streams(std::move(from_leader), std::move(to_leader),
                        {block_.as<char>().data(), block_bytes});
        std::vector<double> received;
        if (receives) {
            received = measure_flow(plan_, [&] {
                std::this_thread::sleep_for(plan_.step_time / 8);
                return streams.arrivals();
            });
        }
        const bool damaged = streams.is_damaged();
        const std::vector<std::string> theirs =
            unpack(pair_.swap(pack({to_bytes(received), damaged ? "!" : ""})), 2);
        if (!sends) return;
        const std::vector<double> sent = values_from<double>(theirs[0]);
        Record record = bandwidth_record(fmt::format("send_{}streams_{}", streams_, receives ? "bibw" : "bw"),
                                         receives ? sum_of_flows(sent, received) : sent);
        if (damaged || !theirs[1].empty()) {
            record.outcome = Outcome::failed;
            record.fault = FaultKind::corruption;
            record.detail = "data arrived changed, in spite of TCP's checksum";
        }
        pair_.report(std::move(record));
    }

    void ping_pong() {
        const Connection line = std::move(switchboard_.connect(1).front());
        pair_.swap();
        std::vector<double> steps;
        constexpr std::size_t ball_bytes = sizeof(std::uint64_t);
        const std::string end(ball_bytes, '\0');
        if (pair_.leads()) {
            steps = measure_trips(plan_, 2, [&, trips = std::uint64_t{0}]() mutable {
                const Deadline deadline(plan_.stall_timeout);
                const std::string ball = to_bytes(++trips);
                line.send(ball, deadline);
                if (line.receive(ball_bytes, deadline) != ball)
                    throw Fault(FaultKind::corruption, "a message came back changed");
            });
            line.send(end, Deadline(plan_.stall_timeout));
        } else {
            for (std::string ball; (ball = line.receive(ball_bytes, Deadline(plan_.stall_timeout))) != end;)
                line.send(ball, Deadline(plan_.stall_timeout));
        }
        const std::string theirs = pair_.swap(to_bytes(steps));
        pair_.report(latency_record("pingpong_8B_lat", pair_.leads() ? steps : values_from<double>(theirs)));
    }

private:
    Pair& pair_;
    const PairPlan& plan_;
    std::size_t streams_;
    ConnectionFactory switchboard_;
    Buffer block_{block_bytes};  ///< The kernel copies whole pages faster.
};

}  // namespace

void run_tcp(const Parameters& parameters) {
    const PairPlan plan =
        PairPlan::from(parameters, {.min_steps = 10, .max_steps = 30, .max_time = 2s}, 100ms);
    const std::size_t streams = parameters.count("streams", 4);
    if (streams > max_streams) throw Error("streams is at most {}, not {}", max_streams, streams);
    const std::optional<Membership> membership = Membership::from(parameters);
    if (!membership) return report_no_members();
    run_pair(*membership, plan, [&](Pair& pair) {
        TcpTest test(*membership, pair, plan, streams);
        // First, while no queue on the path holds the rest of a flow.
        if (plan.latency) test.ping_pong();
        if (plan.one_way) {
            test.flow(pair.leads(), !pair.leads());
            test.flow(!pair.leads(), pair.leads());
        }
        if (plan.both_ways) test.flow(true, true);
    });
}

}  // namespace fleetvet::microbench

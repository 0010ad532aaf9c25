#include "tests/simulation/cluster.hpp"

#include <algorithm>
#include <thread>

#include "agent/remote/protocol.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "core/results/record_json.hpp"
#include "platform/host.hpp"

namespace fleetvet::life {
namespace {

using namespace std::chrono_literals;

Cluster* the_cluster = nullptr;
std::thread::id controller_thread;

Time simulated_time() {
    const std::lock_guard lock(world_mutex);
    World& world = the_cluster->world;
    if (std::this_thread::get_id() == controller_thread) {
        world.now += 1ms;
        if (!the_cluster->dies_in_action) the_cluster->step();
    }
    return world.now + world.controller_clock_error;
}

class SimulatedLauncher final : public fleet::Launcher {
public:
    explicit SimulatedLauncher(Cluster& cluster) : cluster_(cluster), world_(cluster.world) {}

    [[nodiscard]] std::size_t default_fan_out() const override { return 1; }
    void clean_up() override {}

    std::string run(const fleet::Dispatch& dispatch, const platform::ProcessListener& listener) override {
        using Kind = agent::Message::Kind;
        const std::lock_guard lock(world_mutex);
        const agent::TaskRequest request = agent::decode_request(dispatch.command.at(2));
        Node& node = world_.nodes.at(request.node);
        if (!node.is_asked()) world_.fail(request.node + " was measured, though it is out of service");
        if (node.is_silent) return "no route to host";
        const auto say = [&](const agent::Message& message) {
            listener.on_line(trim(agent::to_line(message)));
        };
        say({Kind::hello, "", request.node, std::string(program_version())});
        if (request.operation != agent::Operation::measure)
            say({Kind::report, request.task, to_json_text(cluster_.repairs.do_operation(request))});
        const bool clocks_are_right = node.clock_error == 0s && world_.controller_clock_error == 0s;
        for (const agent::SuiteEntry& entry : request.suite.entries) {
            const Time start = (world_.now += 10s) + node.clock_error;
            for (const Record& record :
                 world_.run(request.node, entry.name, start, clocks_are_right ? cluster_.command : 0))
                listener.on_line(to_json_line(record));
            const Role role = world_.role_of(entry.name).value();
            if (clocks_are_right && !node.is_busy) node.measured[role] = start;
            if (clocks_are_right && !node.is_busy && !node.fault && role == Role::gemm)
                world_.met_trouble.insert(request.node);
            say({.kind = Kind::batch, .task = request.task, .text = entry.name, .took = 10s});
        }
        say({Kind::done, request.task});
        return "";
    }

private:
    Cluster& cluster_;
    World& world_;
};

class SimulatedDrainer final : public fleet::Drainer {
public:
    explicit SimulatedDrainer(Cluster& cluster) : cluster_(cluster) {}

    [[nodiscard]] bool knows_holds() const override { return cluster_.can_be_asked; }

    std::map<std::string, fleet::EngineHold> holds() override {
        answer();
        return cluster_.drained;
    }

    void hold(const std::string& node, const std::string& reason) override {
        act(node, [&] { cluster_.hold(node, reason); });
    }

    void release(const std::string& node) override {
        act(node, [&] { cluster_.release(node); });
    }

    std::optional<std::map<std::string, std::string>> occupied(
        const std::vector<std::string>& nodes) override {
        if (!cluster_.can_be_asked) return std::nullopt;
        answer();
        std::map<std::string, std::string> why;
        for (const std::string& node : nodes) {
            if (cluster_.world.nodes.at(node).has_job) why[node] = "it has a job";
        }
        return why;
    }

    void reboot(const std::string& node) override {
        const std::lock_guard lock(world_mutex);
        cluster_.step();
        cluster_.repairs.mend(node, Action::reboot);
        cluster_.step();
    }

private:
    void answer() const {
        if (cluster_.is_down) throw EngineError("the scheduler does not answer");
    }

    void act(const std::string& node, const std::function<void()>& action) {
        answer();
        try {
            cluster_.step();
            action();
            cluster_.step();
        } catch (const Killed&) {
            cluster_.cut_short.insert(node);
            throw;
        }
        cluster_.cut_short.erase(node);
    }

    Cluster& cluster_;
};

}  // namespace

Cluster::Cluster(World& truth) : world(truth), can_be_asked(truth.random.uniform() < 0.7) {
    the_cluster = this;
    controller_thread = std::this_thread::get_id();
    platform::replace_clock(simulated_time);
}

Cluster::~Cluster() {
    platform::replace_clock(nullptr);
    the_cluster = nullptr;
}

void Cluster::begin_command(std::optional<std::size_t> kill_at) {
    ++command;
    steps_left_ = kill_at;
    obeys_a_person = false;
    dies_in_action = false;
    world.now += 1s;
}

void Cluster::forget_command() {
    for (auto& [name, node] : world.nodes) {
        if (node.fault && node.fault->shown_in == command) node.fault->shown_in = 0;
        if (node.ticket_command == command) node.may_repeat_ticket = true;
    }
}

void Cluster::kill_soon() {
    steps_left_ = 0;
    dies_in_action = false;
}

void Cluster::step() {
    if (!steps_left_ || (*steps_left_)-- > 0) return;
    steps_left_.reset();
    throw Killed{};
}

std::unique_ptr<fleet::Launcher> Cluster::launcher() {
    return std::make_unique<SimulatedLauncher>(*this);
}

std::unique_ptr<fleet::Drainer> Cluster::drainer() {
    return std::make_unique<SimulatedDrainer>(*this);
}

void Cluster::check_hold(const std::string& name) {
    const Node& node = world.nodes.at(name);
    // One node cannot show that a fault is the whole fleet's.
    const bool cannot_tell = world.trouble != Trouble::none && world.met_trouble.size() < 2;
    if (!node.fault && !cannot_tell) world.fail(name + " was held, though it is sound");
    if (!node.is_asked()) world.fail(name + " was held, though it is out of service");
    if (node.fault && node.fault->type == FaultType::slow_gpu && node.waived_until > world.now + 1h &&
        world.controller_clock_error == 0s && world.trouble == Trouble::none)
        world.fail(name + " was held for what is waived");

    if (world.controller_clock_error != 0s) return;
    while (!recent_holds.empty() && recent_holds.front() < world.now - 23h) recent_holds.pop_front();
    recent_holds.push_back(world.now);
    double fleet_size = 0;
    double held = 1;
    for (const auto& [other, its] : world.nodes) {
        fleet_size += its.is_retired ? 0 : 1;
        held += holds(other) && !its.is_retired && !its.is_held_by_hand && !cut_short.contains(other) ? 1 : 0;
    }
    if (recent_holds.size() > limits.max_holds || held > std::max(1.0, limits.max_share * fleet_size + 1e-9))
        world.fail(name + " was held past the breaker's limits");
}

void Cluster::hold(const std::string& name, const std::string& reason) {
    if (drained.contains(name) && !holds(name))
        return world.fail("an admin's hold of " + name + " was overwritten");
    world.tell(fmt::format("fleetvet holds {} ({})", name, reason));
    // A command that cannot be asked what it did is run again.
    const bool is_repeat = !can_be_asked && cut_short.contains(name);
    if (!obeys_a_person && !is_repeat && !holds(name)) check_hold(name);
    if (const auto node = world.nodes.find(name); node != world.nodes.end() && !holds(name))
        node->second.tickets = 0;
    drained[name] = {true, reason};
}

void Cluster::release(const std::string& name) {
    if (drained.contains(name) && !holds(name))
        return world.fail("an admin's hold of " + name + " was lifted");
    world.tell("fleetvet releases " + name);
    const auto node = world.nodes.find(name);
    if (drained.erase(name) == 0 || obeys_a_person || node == world.nodes.end()) return;
    if (node->second.is_held_by_hand) world.fail("a person's hold of " + name + " was lifted");
    const std::optional<Fault>& fault = node->second.fault;
    const bool is_waived = fault && fault->type == FaultType::slow_gpu &&
                           node->second.waived_until > world.now + world.controller_clock_error;
    const bool is_repeat = !can_be_asked && cut_short.contains(name);
    if (fault && fault->shown_in != 0 && !is_waived && !is_repeat && world.controller_clock_error == 0s)
        world.fail(name + " was released, though it is faulty");
}

}  // namespace fleetvet::life

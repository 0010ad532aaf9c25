#include "health/telemetry/signals.hpp"

#include <algorithm>

#include "core/base/text.hpp"
#include "platform/paths.hpp"
#include "platform/yaml.hpp"

namespace fleetvet::health {
namespace {

/// `words` are in the order of `Enum`.
template <typename Enum>
Enum word_in(const platform::YamlValue& value, const std::vector<std::string>& words) {
    const auto found = std::ranges::find(words, value.text());
    if (found == words.end()) value.fail(suggest(value.text(), words));
    return static_cast<Enum>(found - words.begin());
}

Signal signal_in(const platform::YamlValue& entry) {
    entry.allow_only({"series", "of", "kind", "means", "max", "scale", "warn", "per", "fails", "fault",
                      "action", "retest"});
    Signal signal{.name = entry.key(),
                  .series = entry.at("series").texts(),
                  .of = word_in<Signal::Of>(entry.at("of"), {"gpu", "port", "controller", "node"}),
                  .kind = word_in<Signal::Kind>(entry.at("kind"), {"gauge", "counter", "state"}),
                  .means = entry.at("means").text(),
                  .fails = entry.find("fails") != nullptr && entry.at("fails").boolean()};
    for (const auto& [key, number] :
         {std::pair("max", &signal.max), {"scale", &signal.scale}, {"warn", &signal.warn}}) {
        const platform::YamlValue* value = entry.find(key);
        if (value == nullptr) continue;
        *number = value->number();
        if (*number <= 0) value->fail("expected a number above 0");
    }
    if (signal.warn > 0) {
        if (signal.kind != Signal::Kind::counter) entry.fail("only a counter takes `warn`");
        signal.per = entry.at("per").duration();
        if (signal.per <= Duration::zero()) entry.at("per").fail("expected a duration above 0");
    }
    if (signal.fails && (signal.kind != Signal::Kind::state || signal.of != Signal::Of::gpu))
        entry.fail("only a GPU's state takes `fails`");
    if (signal.warn > 0 || signal.fails) {
        signal.fault = entry.at("fault").parsed(parse_fault_kind);
        signal.action = entry.at("action").parsed(parse_action);
        signal.retest = entry.at("retest").texts();
    }
    return signal;
}

}  // namespace

SignalTable load_signals(const std::filesystem::path& path) {
    const platform::YamlValue file = platform::YamlValue::load(path);
    SignalTable table;
    for (const platform::YamlValue& entry : file.entries()) table.emplace(entry.key(), signal_in(entry));
    return table;
}

const SignalTable& shipped_signals() {
    static const SignalTable table = load_signals(platform::share_folder() / "data/telemetry.yaml");
    return table;
}

const Signal* find_signal(std::string_view name) {
    const auto found = shipped_signals().find(name);
    return found == shipped_signals().end() ? nullptr : &found->second;
}

}  // namespace fleetvet::health

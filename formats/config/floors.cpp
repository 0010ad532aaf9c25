#include "formats/config/floors.hpp"

#include <algorithm>

#include "platform/yaml.hpp"

namespace fleetvet::formats {
namespace {

/// Given `defaults`, a floor may leave out what they have.
Floor floor_in(const platform::YamlValue& item, const Floor* defaults = nullptr) {
    item.allow_only({"model", "benchmark", "metric", "unit", "limit", "source"});
    if (item.at("limit").number() <= 0) item.at("limit").fail("expected a number above 0");
    const auto text = [&](std::string_view key, std::string Floor::*member) {
        const platform::YamlValue* value = item.find(key);
        return defaults != nullptr && (value == nullptr || value->is_blank()) ? defaults->*member
                                                                              : item.at(key).text();
    };
    return {text("model", &Floor::model), item.at("benchmark").text(), item.at("metric").text(),
            text("unit", &Floor::unit),   item.at("limit").number(),   text("source", &Floor::source)};
}

}  // namespace

std::vector<Floor> load_floors(const std::filesystem::path& file) {
    const platform::YamlValue root = platform::YamlValue::load(file);
    std::vector<Floor> floors;
    for (const platform::YamlValue& item : root.at("floors").items()) floors.push_back(floor_in(item));
    return floors;
}

std::vector<Floor> load_spec(const std::filesystem::path& file) {
    const platform::YamlValue root = platform::YamlValue::load(file);
    const Floor defaults{.model = "*", .source = "the buyer's spec"};
    std::vector<Floor> lines;
    for (const platform::YamlValue& item : root.at("floors").items())
        lines.emplace_back(floor_in(item, &defaults)).spec_line = item.place();
    if (lines.empty()) root.at("floors").fail("the spec has no line, so it would check nothing");
    return lines;
}

std::vector<ModelReference> load_references(const std::filesystem::path& file) {
    const platform::YamlValue root = platform::YamlValue::load(file);
    std::vector<ModelReference> references;
    for (const platform::YamlValue& item : root.at("references").items()) {
        item.allow_only({"model", "benchmark", "metric", "unit", "value", "watts", "pcie", "source"});
        const auto positive = [&](std::string_view key) {
            if (item.at(key).number() <= 0) item.at(key).fail("expected a number above 0");
            return item.at(key).number();
        };
        references.push_back(
            {item.at("model").text(), item.at("benchmark").text(), item.at("metric").text(),
             item.at("unit").text(), positive("value"), item.at("source").text(),
             item.find("watts") != nullptr ? positive("watts") : 0,
             item.find("pcie") != nullptr ? static_cast<int>(std::min(positive("pcie"), 99.0)) : 0});
    }
    return references;
}

}  // namespace fleetvet::formats

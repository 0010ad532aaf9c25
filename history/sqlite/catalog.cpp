#include "history/sqlite/catalog.hpp"

#include <simdjson.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/json_text.hpp"
#include "history/sqlite/blob.hpp"
#include "history/sqlite/connection.hpp"

namespace fleetvet::history {
namespace {

using Json = nlohmann::json;

template <typename Value>
Value decode(const Connection& connection, const std::string& text) {
    try {
        return Json::parse(text).get<Value>();
    } catch (const Json::exception& error) {
        connection.fail_damaged(error.what());
    }
}

}  // namespace

std::vector<std::vector<std::string_view>> partners_in(const Layout& layout) {
    if (std::ranges::all_of(layout, [](const auto& one) { return one->peer.empty() && one->group.empty(); }))
        return {};
    std::set<std::string_view> devices{""};
    for (const auto& series : layout) devices.insert(series->device);
    std::vector<std::vector<std::string_view>> partners;
    for (const auto& series : layout) {
        std::vector<std::string_view>& names =
            partners.emplace_back(series->group.begin(), series->group.end());
        names.emplace_back(series->peer);
        std::erase_if(names, [&](std::string_view name) { return devices.contains(name); });
    }
    return partners;
}

std::uint32_t Catalog::id_of(const std::shared_ptr<const Series>& series) {
    if (const auto known = series_ids_.find(series); known != series_ids_.end()) return known->second;
    const auto run = [&](const char* sql) {
        return Connection::integer(connection_.query(
            sql, series->benchmark, series->metric, series->device, series->peer,
            dump_json<Json>(series->group), series->unit, std::string(to_string(series->better)),
            std::string(to_string(series->outcome)), series->model, series->required ? 1 : 0));
    };
    std::int64_t id =
        run("SELECT id FROM series WHERE (benchmark, metric, device, peer, members, unit, better, outcome, "
            "model, "
            "required) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    if (id == 0) {
        run("INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
        id = connection_.database.getLastInsertRowid();
    }
    return series_ids_[series] = static_cast<std::uint32_t>(id);
}

std::int64_t Catalog::id_of(const std::shared_ptr<const Layout>& layout) {
    if (const auto known = layout_ids_.find(layout); known != layout_ids_.end()) return known->second;
    std::vector<std::uint32_t> members;
    for (const auto& series : *layout) members.push_back(id_of(series));
    const auto run = [&](const char* sql) {
        SQLite::Statement& statement = connection_.query(sql);
        bind_array(statement, 1, members);
        return Connection::integer(statement);
    };
    run("INSERT OR IGNORE INTO layouts (series) VALUES (?)");
    return layout_ids_[layout] = run("SELECT id FROM layouts WHERE series = ?");
}

std::int64_t Catalog::id_of(const Dictionary& dictionary) {
    if (const auto known = dictionary_ids_.find(dictionary); known != dictionary_ids_.end())
        return known->second;
    const std::string json = dump_json<Json>(dictionary);
    connection_.query("INSERT OR IGNORE INTO dictionaries (json) VALUES (?)", json).exec();
    return dictionary_ids_[dictionary] =
               Connection::integer(connection_.query("SELECT id FROM dictionaries WHERE json = ?", json));
}

const std::shared_ptr<const Series>& Catalog::series(std::uint32_t id) {
    auto& series = series_[id];
    if (series) return series;
    SQLite::Statement& row = connection_.query(
        "SELECT benchmark, metric, device, peer, members, unit, better, outcome, model, required FROM series "
        "WHERE id = ?",
        id);
    if (!row.executeStep()) connection_.fail_damaged("a series is missing");
    const auto text = [&](int column) { return row.getColumn(column).getString(); };
    series = std::make_shared<const Series>(Series{
        text(0), text(1), text(2), text(3), decode<std::vector<std::string>>(connection_, text(4)), text(5),
        parse_better(text(6)), parse_outcome(text(7)), text(8), row.getColumn(9).getInt() != 0});
    row.reset();
    return series;
}

std::shared_ptr<const Layout> Catalog::passing_layout(std::int64_t id) {
    if (const auto known = layouts_.find(id); known != layouts_.end()) return known->second;
    SQLite::Statement& row = connection_.query("SELECT series FROM layouts WHERE id = ?", id);
    if (!row.executeStep()) connection_.fail_damaged("a layout is missing");
    const std::vector<std::uint32_t> ids = read_array<std::uint32_t>(row.getColumn(0));
    row.reset();
    Layout members;
    members.reserve(ids.size());
    for (const std::uint32_t member : ids) members.push_back(series(member));
    return std::make_shared<const Layout>(std::move(members));
}

const std::shared_ptr<const Layout>& Catalog::layout(std::int64_t id) {
    const auto known = layouts_.find(id);
    return known != layouts_.end() ? known->second : layouts_.emplace(id, passing_layout(id)).first->second;
}

const Catalog::Lines& Catalog::lines(std::int64_t layout_id) {
    if (const auto known = lines_.find(layout_id); known != lines_.end()) return known->second;
    const std::shared_ptr<const Layout> members = passing_layout(layout_id);
    const auto partners = partners_in(*members);
    Lines lines;
    for (std::size_t i = 0; i < members->size(); ++i) {
        const Series& series = *(*members)[i];
        const auto next = static_cast<std::uint32_t>(own_lines_.size() + shared_lines_.size());
        if (partners.empty() || partners[i].empty()) {
            lines.of_series.push_back(own_lines_.try_emplace(&series, next).first->second);
        } else {
            Series with_anyone = series;
            with_anyone.peer.clear();
            with_anyone.group.clear();
            lines.of_series.push_back(shared_lines_.try_emplace(std::move(with_anyone), next).first->second);
        }
        if (series.outcome != Outcome::ok) lines.not_ok.push_back(lines.of_series.back());
    }
    lines.all = lines.of_series;
    for (std::vector<std::uint32_t>* set : {&lines.all, &lines.not_ok}) {
        std::ranges::sort(*set);
        set->erase(std::unique(set->begin(), set->end()), set->end());
    }
    return lines_[layout_id] = std::move(lines);
}

const Catalog::Dictionary& Catalog::dictionary(std::int64_t id) {
    if (const auto known = dictionaries_.find(id); known != dictionaries_.end()) return known->second;
    SQLite::Statement& row = connection_.query("SELECT json FROM dictionaries WHERE id = ?", id);
    if (!row.executeStep()) connection_.fail_damaged("a dictionary is missing");
    const std::string json = row.getColumn(0).getString();
    row.reset();
    return dictionaries_[id] = decode<Dictionary>(connection_, json);
}

// A row is the index, the detail and the extra keys; then the diagnosis, if it or a digest is set; then the
// digest.
std::string Catalog::encode(const Remarks& remarks) {
    Json rows = Json::array();
    for (const auto& [index, remark] : remarks) {
        Json& row = rows.emplace_back(Json{index, remark.detail, remark.extra});
        if (remark == Snapshot::Remark{remark.detail, remark.extra}) continue;
        row.push_back(
            Json::array({to_string(remark.fault), to_string(remark.action), remark.serial, remark.address}));
        if (!remark.digest.empty() || !remark.digest_of.empty())
            row.push_back(Json::array({remark.digest, remark.digest_of}));
    }
    // So a reader that wants only digests need not parse the rest.
    const bool has_digest =
        std::ranges::any_of(remarks, [](const auto& one) { return !one.second.digest.empty(); });
    return (has_digest ? " " : "") + dump_json(rows);
}

// By simdjson, since a judgement reads the digests of each node's whole past.
Catalog::Remarks Catalog::decode_remarks(const std::string& text) const {
    thread_local simdjson::dom::parser parser;
    const auto text_at = [](simdjson::dom::array items, std::size_t place) {
        return items.at(place).get_string().value();
    };
    Remarks remarks;
    try {
        const simdjson::dom::array rows = parser.parse(text);
        for (const simdjson::dom::array row : rows) {
            Snapshot::Remark& remark = remarks[static_cast<std::uint32_t>(row.at(0).get_uint64().value())];
            remark.detail = text_at(row, 1);
            remark.extra = text_at(row, 2);
            if (row.size() == 3) continue;
            const simdjson::dom::array diagnosis = row.at(3);
            if (const std::string_view fault = text_at(diagnosis, 0); !fault.empty())
                remark.fault = find_fault_kind(fault).value_or(FaultKind::none);
            if (const std::string_view action = text_at(diagnosis, 1); !action.empty())
                remark.action = find_action(action).value_or(Action::none);
            remark.serial = text_at(diagnosis, 2);
            remark.address = text_at(diagnosis, 3);
            if (row.size() == 4) continue;
            remark.digest = text_at(row.at(4), 0);
            remark.digest_of = text_at(row.at(4), 1);
        }
    } catch (const simdjson::simdjson_error& error) {
        connection_.fail_damaged(error.what());
    }
    return remarks;
}

void Catalog::forget_given() {
    series_ids_.clear();
    layout_ids_.clear();
}

void Catalog::trim() {
    constexpr std::size_t max_layouts = 4096;
    if (lines_.size() > max_layouts) lines_.clear();
}

void Catalog::forget() {
    forget_given();
    dictionary_ids_.clear();
    own_lines_.clear();
    shared_lines_.clear();
    lines_.clear();
    series_.clear();
    layouts_.clear();
    dictionaries_.clear();
}

}  // namespace fleetvet::history

#include "microbench/storage/data_set.hpp"

#include <algorithm>
#include <atomic>

#include "core/base/text.hpp"
#include "microbench/storage/manifest.hpp"
#include "microbench/storage/volume/fault.hpp"

namespace fleetvet::microbench::storage {
namespace {

using namespace std::chrono_literals;

Manifest load_manifest(TargetSession& visit) {
    const std::string& file = visit.target.manifest;
    const std::size_t slash = file.rfind('/');
    const Volume& folder = visit.view(file.substr(0, slash + 1), visit.target);
    const std::optional<Item> item = folder.stat(file.substr(slash + 1));
    if (!item) throw Fault(Outcome::error, "there is no manifest {}; check its path", printable(file));
    if (item->size_bytes > 256 * mebibyte)
        throw Fault(Outcome::error, "{} is over 256 MiB; give a part of it", printable(file));
    std::string bytes(item->size_bytes, '\0');
    bytes.resize(folder.read(item->name, 0, bytes));
    return parse_manifest(std::move(bytes), file, visit.target.path);
}

}  // namespace

std::vector<Piece> cut(const std::vector<Item>& items, std::uint64_t piece_bytes, std::uint64_t whole_bytes) {
    std::vector<Piece> pieces;
    for (std::size_t item = 0; item < items.size(); ++item) {
        const std::uint64_t size = items[item].size_bytes;
        const std::uint64_t step = size <= whole_bytes ? size : piece_bytes;
        for (std::uint64_t offset = 0; offset < size; offset += step)
            pieces.push_back({item, offset, std::min(step, size - offset)});
    }
    return pieces;
}

std::uint64_t DataSet::size_bytes() const {
    std::uint64_t total = 0;
    for (const Item& item : items) total += item.size_bytes;
    return total;
}

void DataSet::read(const Piece& piece, std::span<char> bytes) const {
    const std::string& name = items[piece.item].name;
    const std::size_t count = volume->read(name, piece.offset, bytes);
    const std::string path = volume->location() + name;
    if (!patterns.empty()) {
        check_length(count, bytes.size(), piece.offset, path);
        patterns[piece.item].check(piece.offset, bytes, path);
    } else if (count < bytes.size()) {
        throw Fault(Outcome::error, "{} has shrunk since it was listed; measure a data set that is at rest",
                    printable(path));
    }
}

void DataSet::read_all(std::span<const Piece> pieces, std::size_t readers,
                       const std::function<void(std::size_t)>& on_read) const {
    std::vector<std::vector<char>> buffers(std::min(readers, pieces.size()));
    in_threads(readers, pieces.size(), [&](std::size_t i, std::size_t reader) {
        std::vector<char>& buffer = buffers[reader];
        if (buffer.size() < pieces[i].size_bytes) buffer.resize(pieces[i].size_bytes);
        read(pieces[i], std::span(buffer).first(pieces[i].size_bytes));
        if (on_read) on_read(i);
    });
}

bool DataSet::evict(std::size_t threads) const {
    std::atomic<std::size_t> staying{0};
    in_threads(threads, items.size(),
               [&](std::size_t i, std::size_t) { staying += volume->evict(items[i].name) ? 0U : 1U; });
    return patterns.empty() || 2 * staying <= items.size();
}

DataSet write_data_set(const Workspace& workspace, std::string_view kind, std::size_t count,
                       std::uint64_t file_bytes, std::size_t threads, std::size_t first) {
    DataSet set{.volume = &workspace.files(), .is_listed = true};
    for (std::size_t i = 0; i < count; ++i) {
        set.items.push_back({Workspace::file_name(kind, first + i), file_bytes});
        set.patterns.push_back(workspace.pattern(set.items[i].name));
    }
    in_threads(threads, count, [&](std::size_t i, std::size_t) {
        workspace.files().write(set.items[i].name, file_bytes, workspace.content(set.items[i].name));
    });
    return set;
}

DataSet find_data_set(TargetSession& visit, std::size_t max_files, std::size_t threads) {
    DataSet set{.is_listed = visit.target.manifest.empty()};
    if (set.is_listed) {
        set.volume = &visit.view();
        set.items = set.volume->list(max_files);
        std::ranges::sort(set.items, {}, &Item::name);
    } else {
        const Manifest manifest = load_manifest(visit);
        set.volume = &visit.view(manifest.root, visit.target);
        set.items.resize(std::min(max_files, manifest.names.size()));
        in_threads(threads, set.items.size(), [&](std::size_t i, std::size_t) {
            std::optional<Item> item = set.volume->stat(manifest.names[i]);
            if (!item) {
                throw Fault(Outcome::error,
                            "{} lists {}, which is no file; mend the manifest or the target's path",
                            printable(visit.target.manifest), printable(manifest.root + manifest.names[i]));
            }
            set.items[i] = std::move(*item);
        });
    }
    std::erase_if(set.items, [](const Item& item) { return item.size_bytes == 0; });
    if (set.items.empty()) {
        throw Fault(Outcome::error, "{} contains no data; check the path, and that it is mounted",
                    printable(visit.target.path));
    }
    return set;
}

void keep_first(DataSet& set, std::uint64_t size_bytes) {
    std::size_t kept = 0;
    for (; kept < set.items.size() && size_bytes > 0; ++kept) {
        set.items[kept].size_bytes = std::min(set.items[kept].size_bytes, size_bytes);
        size_bytes -= set.items[kept].size_bytes;
    }
    set.items.resize(kept);
}

DataSet seen_through(const Volume& view, const Workspace& workspace, DataSet written) {
    written.volume = &view;
    written.is_listed = false;
    for (Item& item : written.items) item.name.insert(0, workspace.name() + '/');
    return written;
}

void await(const Volume& view, const Item& item, Clock::time_point start, Duration longest) {
    for (;;) {
        const std::optional<Item> seen = view.stat(item.name);
        if (seen && seen->size_bytes == item.size_bytes) return;
        const auto waited = std::chrono::duration_cast<Duration>(Clock::now() - start);
        if (waited > longest) {
            throw Fault(
                Outcome::timeout,
                "{} did not appear{} within {}; check the replication or the mount's directory cache, or "
                "raise max_wait",
                printable(view.location() + item.name), seen ? " whole" : "", format_duration(longest));
        }
        rest(std::clamp<Duration>(waited / 50, 1ms, 1s));  // so the wait is known to 2%
    }
}

}  // namespace fleetvet::microbench::storage

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

namespace fleetvet::history {

struct Connection;

struct StoreOptions {
    /// Whether a store on a local disk uses a write-ahead log. The store remembers it, and a new one does.
    std::optional<bool> wal;

    /// Optional. It is told why a call is taking long, such as that it waits for a lock.
    std::function<void(std::string_view line)> tell;
};

/// One SQLite file of results and criteria; docs/reference/formats.md describes it. The other headers of this
/// folder read and write it. Every failure is an `Error` that names the file. Any number of processes
/// may use a store, each waiting its turn to write; one `Store` serves one thread at a time.
class Store {
public:
    enum class IfMissing { create, refuse };

    /// Brings an older store up to date in one transaction; or a temporary copy, if it may not be written. A
    /// store of a newer fleetvet, or another program's database, is refused and left untouched.
    Store(const std::filesystem::path& path, IfMissing if_missing, const StoreOptions& options = {});

    /// An empty store that no other process can open, and of which nothing is left once this one ends.
    Store();
    ~Store();

    [[nodiscard]] const std::filesystem::path& path() const;

    /// Differs from an earlier one if results or scans may have changed in between, or if another process has
    /// written anything.
    using Revision = std::pair<std::int64_t, std::int64_t>;
    [[nodiscard]] Revision revision();

    /// For this folder's own use.
    [[nodiscard]] Connection& connection() { return *connection_; }

private:
    std::unique_ptr<Connection> connection_;
};

/// Makes all that happens to the store during its life one step. Without `commit`, or if the process
/// is killed, none of it happened. Transactions nest, and the outermost decides.
class Transaction {
public:
    enum class Mode { read, write };

    Transaction(Store& store, Mode mode);
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

    void commit();

private:
    Connection& connection_;
    bool open_;
};

}  // namespace fleetvet::history

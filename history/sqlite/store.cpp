#include "history/sqlite/store.hpp"

#include <SQLiteCpp/Backup.h>
#include <sqlite3.h>

#include <thread>

#include "core/base/error.hpp"
#include "history/sqlite/connection.hpp"
#include "history/sqlite/journal.hpp"
#include "history/sqlite/schema.hpp"
#include "platform/http/url.hpp"

namespace fleetvet::history {
namespace {

using namespace std::chrono_literals;

bool in_transaction(const Connection& connection) {
    return sqlite3_get_autocommit(connection.database.getHandle()) == 0;
}

/// SQLite's busy handler. It returns 0 to give up.
int wait_for_lock(void* waiter, int tries) {
    Connection& connection = *static_cast<Connection*>(waiter);
    const auto now = std::chrono::steady_clock::now();
    if (tries == 0) {
        connection.waiting_since = now;
        connection.told_of_wait = false;
    }
    const auto waited = now - connection.waiting_since;
    if (waited > 1s && connection.tell && !std::exchange(connection.told_of_wait, true)) {
        connection.tell(
            fmt::format("Waiting up to ten minutes for a lock on the store {}, which another process has",
                        connection.path.string()));
    }
    std::this_thread::sleep_for(std::min(tries + 1, 50) * 1ms);
    return waited < 10min ? 1 : 0;
}

/// SQLite takes no lock on such a file, and looks for no log.
std::string immutable_uri(const std::filesystem::path& path) {
    return "file://" + platform::percent_encoded(std::filesystem::absolute(path).string(), "/") +
           "?immutable=1";
}

std::unique_ptr<Connection> connect(const std::filesystem::path& path, bool writable,
                                    const StoreOptions& options) {
    // A log that a mere reader made would be the reader's own, and would lock the store's owner out.
    if (!writable && lacks_its_log(path)) {
        auto idle = std::make_unique<Connection>(path, immutable_uri(path),
                                                 SQLite::OPEN_READONLY | SQLite::OPEN_URI, options.tell);
        idle->is_unlocked = true;
        return idle;
    }
    // An absolute path is never taken for a URI or for ":memory:".
    auto connection =
        std::make_unique<Connection>(path, std::filesystem::absolute(path).string(),
                                     SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, options.tell);
    keep_log_files(*connection);
    return connection;
}

/// SQLite deletes it when it is closed.
std::unique_ptr<Connection> temporary_copy(Connection& original) {
    auto copy = std::make_unique<Connection>(original.path, "", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
                                             original.tell);
    SQLite::Backup(copy->database, original.database).executeStep();
    return copy;
}

}  // namespace

Connection::Connection(std::filesystem::path file, const std::string& name, int flags,
                       std::function<void(std::string_view)> teller)
    : path(std::move(file)), database(name, flags | SQLITE_OPEN_NOMUTEX), tell(std::move(teller)) {
    database.check(sqlite3_busy_handler(database.getHandle(), wait_for_lock, this));
    // Some builds of SQLite overwrite what is deleted, which doubles the cost of thinning.
    database.exec("PRAGMA secure_delete = OFF");
}

std::vector<std::int64_t> all_ids(SQLite::Statement& statement) {
    std::vector<std::int64_t> ids;
    while (statement.executeStep()) ids.push_back(statement.getColumn(0).getInt64());
    return ids;
}

std::int64_t Connection::integer(SQLite::Statement& statement) {
    const std::int64_t value = statement.executeStep() ? statement.getColumn(0).getInt64() : 0;
    statement.reset();
    return value;
}

void Connection::fail_damaged(std::string_view what) const {
    throw Error("the store {} is damaged ({}); it was left as it is, so restore it from a backup",
                path.string(), what);
}

void explain_failure(const std::filesystem::path& path, const SQLite::Exception& failure) {
    const char* advice = "nothing was changed";
    switch (failure.getErrorCode()) {
        case SQLITE_NOTADB: advice = "it was left as it is; give --db the path of a fleetvet store"; break;
        case SQLITE_CORRUPT:
            advice = "it is damaged and was left as it is, so restore it from a backup";
            break;
        case SQLITE_BUSY:
            advice = "another process has had it locked for ten minutes; try again when that ends";
            break;
        case SQLITE_FULL:
        case SQLITE_IOERR: advice = "nothing was changed; check the disk's free space and quota"; break;
        case SQLITE_READONLY:
        case SQLITE_CANTOPEN:
            advice =
                "check the permissions of the file, its folder and any -wal and -shm file beside it, or give "
                "--db";
            break;
        default: break;
    }
    throw Error("cannot use the store {}: {}; {}", path.string(), failure.what(), advice);
}

Store::Store(const std::filesystem::path& path, IfMissing if_missing, const StoreOptions& options) {
    std::error_code failure;
    const bool is_new = !std::filesystem::exists(path, failure) && !failure;
    if (is_new) {
        if (if_missing == IfMissing::refuse) {
            throw Error(
                "there is no store at {}; fill one with `fleetvet nightly`, `run` or `import`, or give --db",
                path.string());
        }
        if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), failure);
    }
    if (failure) throw Error("cannot use the store {}: {}", path.string(), failure.message());
    guarded(path, [&] {
        const bool writable = is_new || may_write(path);
        connection_ = connect(path, writable, options);
        const std::size_t version = schema_version(*connection_);
        const bool is_older = version > 0 && version < schema_steps().size();
        if (is_older && options.tell) {
            options.tell(fmt::format("Upgrading {} {} from schema {} to {}",
                                     writable ? "the store" : "a temporary copy of the read-only store",
                                     path.string(), version, schema_steps().size()));
        }
        if (is_older && !writable) connection_ = temporary_copy(*connection_);
        migrate(*this, schema_steps());
        if (is_older && !writable) connection_->database.exec("PRAGMA query_only = ON");
        if (writable) choose_journal(*connection_, options.wal);
        connection_->database.exec("PRAGMA cache_size = -16384");
    });
}

Store::Store() {
    const std::filesystem::path name = "(temporary)";
    guarded(name, [&] {
        connection_ = std::make_unique<Connection>(
            name, ":memory:", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, nullptr);
        migrate(*this, schema_steps());
    });
}

Store::~Store() = default;

const std::filesystem::path& Store::path() const {
    return connection_->path;
}

Store::Revision Store::revision() {
    return guarded(path(), [&] {
        return Revision{Connection::integer(connection_->query("PRAGMA data_version")),
                        connection_->result_changes};
    });
}

Transaction::Transaction(Store& store, Mode mode)
    : connection_(store.connection()), open_(!in_transaction(connection_)) {
    // A writer takes its lock at once: two that began by reading would deadlock.
    if (open_)
        guarded(connection_.path,
                [&] { connection_.database.exec(mode == Mode::write ? "BEGIN IMMEDIATE" : "BEGIN"); });
}

Transaction::~Transaction() {
    if (!open_) return;
    for (auto& entry : connection_.statements) entry.second.tryReset();
    connection_.database.tryExec("ROLLBACK");
    connection_.catalog.forget();
    ++connection_.result_changes;
}

void Transaction::commit() {
    if (!open_) return;
    if (connection_.is_unlocked && !lacks_its_log(connection_.path))
        throw Error("the store {} came into use while it was being read; run the command again",
                    connection_.path.string());
    guarded(connection_.path, [&] { connection_.database.exec("COMMIT"); });
    open_ = false;
}

}  // namespace fleetvet::history

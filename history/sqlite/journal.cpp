#include "history/sqlite/journal.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <fstream>

#include "core/base/error.hpp"
#include "platform/devices/mounts.hpp"

namespace fleetvet::history {
namespace {

namespace fs = std::filesystem;

/// SQLite follows symbolic links before it names the files beside a store.
fs::path real_path(const fs::path& store) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(store), ignored);
}

}  // namespace

bool may_write(const fs::path& store) {
    const fs::path file = real_path(store);
    const auto is_writable = [](const fs::path& path) {
        return ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
    };
    return is_writable(file) && is_writable(file.parent_path());
}

bool has_logged_pages(const fs::path& store) {
    std::error_code missing;
    return fs::file_size(real_path(store) += "-wal", missing) > 0 && !missing;
}

bool lacks_its_log(const fs::path& store) {
    constexpr std::streamoff format_at = 18;
    constexpr int wal_format = 2;
    std::error_code ignored;
    const bool has_files =
        fs::exists(real_path(store) += "-wal", ignored) && fs::exists(real_path(store) += "-shm", ignored);
    return !has_files && !has_logged_pages(store) &&
           std::ifstream(store, std::ios::binary).seekg(format_at).get() == wal_format;
}

void keep_log_files(Connection& connection) {
    int keep = 1;
    connection.database.check(
        sqlite3_file_control(connection.database.getHandle(), "main", SQLITE_FCNTL_PERSIST_WAL, &keep));
    // With any limit, the last to close the store also empties the log.
    connection.database.exec("PRAGMA journal_size_limit = 67108864");
}

void choose_journal(Connection& connection, std::optional<bool> wish) {
    SQLite::Database& database = connection.database;
    const bool remembered = Connection::integer(connection.query("SELECT wal FROM identity")) != 0;
    const bool wanted = wish.value_or(remembered);
    if (wanted != remembered) connection.query("UPDATE identity SET wal = ?", wanted ? 1 : 0).exec();
    const bool has_log = database.execAndGet("PRAGMA journal_mode").getString() == "wal";
    if (has_log == (wanted && !platform::mount_of(connection.path).is_remote())) return;
    if (!has_log) {
        // This can lose a race with another process. The store is safe without, and the next command tries
        // again.
        static_cast<void>(database.tryExec("PRAGMA journal_mode = WAL; SELECT 1 FROM identity"));
    } else if (database.tryExec("PRAGMA journal_mode = DELETE") != SQLITE_OK) {
        throw Error(
            "the store {} is in use with a write-ahead log, which can be turned off only when it is idle; "
            "try again then{}",
            connection.path.string(),
            wanted ? ", and set `wal: false` on the machine that has its disk" : "");
    }
}

}  // namespace fleetvet::history

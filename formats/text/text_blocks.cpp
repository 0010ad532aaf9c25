#include "formats/text/text_blocks.hpp"

#include <zlib.h>

#include <memory>

#include "core/base/text.hpp"
#include "formats/text/text_file.hpp"
#include "platform/encoding.hpp"
#include "platform/files.hpp"

namespace fleetvet::formats {

void read_text_blocks(const std::string& path, const std::function<bool(std::string_view block)>& take) {
    constexpr unsigned block_bytes = 8 << 20;
    constexpr std::size_t max_wide_bytes = 512 << 20;
    const std::string name = source_name(path);
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
        gzopen(path == "-" ? "/dev/stdin" : path.c_str(), "rbe"), gzclose);
    if (!file) throw Error("cannot read {}: {}", name, platform::last_system_error());
    gzbuffer(file.get(), 1 << 18);
    std::string bytes;
    const auto read_on = [&] {
        const std::size_t start = bytes.size();
        bytes.resize(start + block_bytes);
        const int count = gzread(file.get(), &bytes[start], block_bytes);
        int status = Z_OK;
        gzerror(file.get(), &status);
        if (status == Z_ERRNO) throw Error("cannot read {}: {}", name, platform::last_system_error());
        if (status != Z_OK)
            throw Error("{} is a gzip file that is {}", name,
                        status == Z_BUF_ERROR ? "cut short" : "damaged");
        bytes.resize(start + static_cast<std::size_t>(count));
        return count == block_bytes;
    };
    bool has_more = read_on();
    refuse_unless_text(bytes, name);
    // Lines of UTF-16 cannot be found byte by byte, so it is converted whole.
    if (platform::is_wide_text(bytes.substr(0, 4096))) {
        while (has_more && bytes.size() <= max_wide_bytes) has_more = read_on();
    }
    for (; has_more && bytes.size() <= max_wide_bytes; has_more = read_on()) {
        const std::size_t end = bytes.rfind(line_ending_of(bytes)) + 1;
        if (end == 0) throw Error("{} has a line of over 8 MiB", name);
        if (!take(platform::to_utf8(bytes.substr(0, end), name))) return;
        bytes.erase(0, end);
    }
    take(platform::to_utf8(std::move(bytes), name));
}

std::string read_text_start(const std::string& path) {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
    if (!file) throw Error("cannot read {}: {}", path, platform::last_system_error());
    std::string bytes(std::size_t{64} << 10, '\0');
    const int count = gzread(file.get(), bytes.data(), static_cast<unsigned>(bytes.size()));
    if (count < 0) throw Error("cannot read {}: it is damaged", path);
    bytes.resize(static_cast<std::size_t>(count));
    refuse_unless_text(bytes, path);
    // Not in the middle of a character.
    const std::size_t end = bytes.rfind(line_ending_of(bytes));
    if (gzeof(file.get()) == 0 && end != std::string::npos && !platform::is_wide_text(bytes))
        bytes.resize(end + 1);
    return platform::to_utf8(std::move(bytes), path);
}

}  // namespace fleetvet::formats

#include "formats/text/text_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>

#include "formats/text/gzip.hpp"
#include "platform/encoding.hpp"
#include "platform/files.hpp"

namespace fleetvet::formats {
namespace {

constexpr std::size_t head_bytes = 4096;
constexpr std::size_t worth_mapping_bytes = 1 << 20;
constexpr std::size_t max_bytes = std::size_t{16} << 30;

/// A checkpoint or /dev/zero is refused before it is read. Says whether the file is packed.
bool check_head(const platform::FileDescriptor& file, const std::string& name) {
    std::array<char, head_bytes> block;
    const ssize_t count = ::pread(file.get(), block.data(), block.size(), 0);
    const std::string_view head(block.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    const bool packed = is_gzip(head);
    refuse_unless_text(packed ? gunzip_start(head, head_bytes) : std::string(head), name);
    return packed;
}

}  // namespace

void refuse_unless_text(std::string_view bytes, const std::string& name) {
    const std::string_view head = bytes.substr(0, head_bytes);
    if (head.starts_with("PK\x03\x04") || head.starts_with("\xd0\xcf\x11\xe0"))
        throw NotText("{} is a workbook or a zip archive, not text; save the sheet as CSV", name);
    for (const auto& [mark, program] : {std::pair("\x28\xb5\x2f\xfd", "zstdcat"),
                                        std::pair("\xfd\x37zXZ", "xzcat"), std::pair("BZh91AY", "bzcat")}) {
        if (head.starts_with(mark))
            throw NotText("{} is compressed, but not by gzip; pipe it in: {} FILE | fleetvet import -", name,
                          program);
    }
    if (head.find('\0') == std::string_view::npos || platform::is_wide_text(head)) return;
    constexpr std::size_t tar_mark_at = 257;
    if (head.size() > tar_mark_at && head.substr(tar_mark_at).starts_with("ustar"))
        throw NotText("{} is a tar archive; unpack it, and name the folder", name);
    throw NotText("{} is not a text file", name);
}

std::string source_name(const std::string& path) {
    return path == "-" ? "standard input" : path;
}

std::string digest_of(std::string_view text, std::string_view salt) {
    const XXH128_hash_t hash =
        XXH3_128bits_withSeed(text.data(), text.size(), XXH3_64bits(salt.data(), salt.size()));
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

TextFile::TextFile(const std::string& path) : name_(source_name(path)) {
    const std::string source = path == "-" ? "/dev/stdin" : path;
    struct stat status {};
    if (::stat(source.c_str(), &status) == 0 && (S_ISREG(status.st_mode) || S_ISCHR(status.st_mode))) {
        const platform::FileDescriptor file(::open(source.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
        const auto size = static_cast<std::size_t>(status.st_size);
        const bool worth_mapping =
            !check_head(file, name_) && size >= worth_mapping_bytes && size <= max_bytes;
        void* bytes = worth_mapping
                          ? ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.get(), 0)
                          : MAP_FAILED;
        if (bytes != MAP_FAILED) {
            mapping_.reset(bytes, [size](void* mapped) { ::munmap(mapped, size); });
            text_ = {static_cast<const char*>(bytes), size};
            if (platform::is_plain_utf8(text_)) return;
            mapping_.reset();
        }
    }
    copy_ = platform::read_file(source, max_bytes);
    if (is_gzip(copy_)) copy_ = gunzip(copy_, name_);
    refuse_unless_text(copy_, name_);
    copy_ = platform::to_utf8(std::move(copy_), name_);
    text_ = copy_;
}

}  // namespace fleetvet::formats

#include "formats/text_file.hpp"

#include <fcntl.h>
#include <simdjson.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "core/error.hpp"
#include "platform/encoding.hpp"
#include "platform/files.hpp"

namespace fleetvet {
namespace {

constexpr off_t worth_mapping_bytes = 1 << 20;

bool is_plain_utf8(std::string_view bytes) {
    return !bytes.starts_with("\xef\xbb\xbf") && bytes.find('\0') == std::string_view::npos &&
           simdjson::validate_utf8(bytes.data(), bytes.size());
}

void refuse_containers(std::string_view bytes, const std::string& name) {
    if (bytes.starts_with("\x1f\x8b"))
        throw Error("{} is compressed; unpack it, or pipe it in: zcat FILE | fleetvet import -", name);
    if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0")) {
        throw Error("{} is a workbook or a zip archive, not text; save the sheet as CSV", name);
    }
}

}  // namespace

TextFile::TextFile(const std::string& path) : name_(path == "-" ? "standard input" : path) {
    struct stat status {};
    if (path != "-" && ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size >= worth_mapping_bytes) {
        const auto size = static_cast<std::size_t>(status.st_size);
        const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
        void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.get(), 0);
        if (bytes != MAP_FAILED) {
            mapping_.reset(bytes, [size](void* mapped) { ::munmap(mapped, size); });
            text_ = {static_cast<const char*>(bytes), size};
            if (is_plain_utf8(text_)) return;
            mapping_.reset();
        }
    }
    copy_ = read_file(path == "-" ? "/dev/stdin" : path, std::size_t{16} << 30);
    refuse_containers(copy_, name_);
    copy_ = to_utf8(std::move(copy_), name_);
    text_ = copy_;
}

std::string TextFile::digest(std::string_view salt) const {
    const XXH128_hash_t hash =
        XXH3_128bits_withSeed(text_.data(), text_.size(), XXH3_64bits(salt.data(), salt.size()));
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace fleetvet

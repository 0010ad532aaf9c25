#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace fleetvet::formats {

/// What `TextFile` throws for an archive or a binary file, which it tells from the first block.
class NotText : public Error {
public:
    using Error::Error;
};

/// Throws `NotText`, naming `name`, by the start of `bytes`.
void refuse_unless_text(std::string_view bytes, const std::string& name);

/// What messages call the file.
[[nodiscard]] std::string source_name(const std::string& path);

/// Tells `text`, read in the way that `salt` describes, from any other.
[[nodiscard]] std::string digest_of(std::string_view text, std::string_view salt);

/// A file's content as UTF-8 with no byte order mark, whatever encoding `to_utf8` finds it in.
/// Gzip is unpacked. A large file that needs no conversion is mapped rather than copied.
class TextFile {
public:
    /// "-" is standard input. Throws `Error`.
    explicit TextFile(const std::string& path);
    TextFile(const TextFile&) = delete;
    TextFile& operator=(const TextFile&) = delete;

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::string_view text() const { return text_; }

    [[nodiscard]] std::string digest(std::string_view salt) const { return digest_of(text_, salt); }

private:
    std::string name_;
    std::shared_ptr<void> mapping_;
    std::string copy_;
    std::string_view text_;
};

}  // namespace fleetvet::formats

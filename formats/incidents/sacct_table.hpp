#pragma once

// Cutting sacct's output into fields. It quotes nothing, so a job's name may hold a separator or a new line.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleetvet::formats {

class SacctTable {
public:
    using Fields = std::vector<std::string_view>;

    struct Row {
        std::size_t line = 0;

        /// The ways to give each column a field, the likeliest first. There are several if a text holds a
        /// separator, and none if the row has too few fields, or too many and no text.
        std::vector<Fields> readings;
    };

    /// Nothing unless one of the first lines is a header with a JobID and a State. `text` must outlive it.
    [[nodiscard]] static std::optional<SacctTable> find(std::string_view text);

    /// The headings, in lower case and without spaces or underscores.
    [[nodiscard]] const std::vector<std::string>& keys() const { return keys_; }

    /// Whether sacct cut the field short to fit its column, and marked it with a +.
    [[nodiscard]] bool is_cut(const Fields& fields, std::size_t column) const;

    /// Passes over repeats of the header. The fields last only as long as the call.
    void for_each_row(const std::function<void(const Row&)>& visit) const;

private:
    void for_each_quoted_row(const std::function<void(const Row&)>& visit) const;
    [[nodiscard]] Fields fields_of(std::string_view line) const;
    [[nodiscard]] bool goes_on(std::string_view line, std::size_t fields) const;
    [[nodiscard]] std::vector<Fields> readings_of(Fields fields) const;

    std::string_view rest_;  ///< After the header.
    std::size_t header_line_ = 0;
    char separator_ = '|';
    bool is_quoted_ = false;  ///< A spreadsheet has saved it.
    std::vector<std::string> keys_;
    std::vector<std::size_t> texts_;   ///< The columns that may hold anything.
    std::vector<std::size_t> widths_;  ///< If they are fixed.
};

}  // namespace fleetvet::formats

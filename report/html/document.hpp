#pragma once

// A static page that is meant to be printed: one file, with no script and nothing to fetch.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace fleetvet::report {

/// Safe between tags, and in an attribute that is in double quotes.
[[nodiscard]] std::string escape_html(std::string_view text);

/// Markup. A string turns into it only as text, printable and escaped, so a user's words cannot become tags.
class Html {
public:
    Html() = default;
    Html(std::string_view text);
    Html(const std::string& text) : Html(std::string_view(text)) {}
    Html(const char* text) : Html(std::string_view(text)) {}

    using Attributes = std::vector<std::pair<const char*, std::string>>;
    friend Html element(const char* tag, const Html& content, const Attributes& attributes);

    Html& operator+=(const Html& more) {
        markup_ += more.markup_;
        return *this;
    }
    friend Html operator+(Html first, const Html& second) {
        first += second;
        return first;
    }

    [[nodiscard]] const std::string& markup() const { return markup_; }

private:
    std::string markup_;
};

/// The page's style knows these classes: `good`, `doubtful` and `bad` for a verdict; `banner` for a box that
/// must not be missed; `id` for a serial; `faint`; `keep` for a block that stays on one sheet; and `sheet`
/// for one that begins a new sheet.
[[nodiscard]] Html element(const char* tag, const Html& content, const Html::Attributes& attributes = {});

/// Each of these three is empty if it is given nothing to list.
[[nodiscard]] Html bullet_list(const std::vector<Html>& items);
[[nodiscard]] Html fact_list(const std::vector<std::pair<Html, Html>>& facts);

struct TableColumn {
    const char* heading = "";
    bool is_number = false;
};

/// Its heading is repeated on each sheet. A column whose cells are all empty is left out.
[[nodiscard]] Html html_table(const std::vector<TableColumn>& columns,
                              const std::vector<std::vector<Html>>& rows);

/// The whole file. `footer` stands at the foot of each sheet, beside its number.
[[nodiscard]] std::string html_document(std::string_view title, std::string_view footer, const Html& body);

}  // namespace fleetvet::report

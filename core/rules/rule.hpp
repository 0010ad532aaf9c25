#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/rules/expression.hpp"
#include "core/rules/flat_name.hpp"

namespace fleetvet::inline core {

/// One of a site's rules, as SuperBench defines them. docs/reference/superbench.md says what each part means.
struct Rule {
    enum class Function {
        variance,       ///< The criteria get each value's distance from the baseline, as a share of it.
        value,          ///< They get each value.
        failure_check,  ///< Likewise, and a value that is missing breaks the rule too.
        multi_rules,    ///< They get the labels of the stored rules above.
        collect,        ///< There are none: the values themselves are stored.
    };

    struct Pattern {
        std::string text;
        std::function<bool(std::string_view flat_name)> matches;
    };

    std::string name;
    std::string category;
    Function function = Function::value;
    std::optional<Expression> criteria;  ///< True means broken.
    std::vector<Pattern> patterns;
    bool store = false;  ///< It fails no node, and leaves a label under its name.
};

struct RuleBook {
    std::vector<Rule> rules;  ///< In the order in which they run.
    FlatValues baseline;
};

}  // namespace fleetvet::inline core

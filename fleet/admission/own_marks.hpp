#pragma once

// Marks that `check` itself has found, and that no policy knows of yet.

#include <string>
#include <vector>

#include "fleet/policy/policy.hpp"

namespace fleetvet::fleet {

/// The wrong results that wait in a node's folder.
class OwnMarks {
public:
    /// Leaves out those that a person has since vouched for, and those of a test that is known to be broken.
    OwnMarks(const Policy& policy, const std::string& node, std::filesystem::path folder);

    /// The policy, with these marks too.
    [[nodiscard]] const Policy& policy() const { return policy_; }

    /// Keeps each benchmark in which a part that has no such mark gave a wrong result.
    void keep(const std::vector<Record>& records);

    /// What could not be read or kept.
    [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

private:
    /// Adds the marks that `records` newly give, and returns their results.
    std::vector<Record> add_marks(const std::vector<Record>& records);

    Policy policy_;
    std::filesystem::path folder_;
    std::vector<Record> waiting_;
    std::vector<std::string> warnings_;
};

}  // namespace fleetvet::fleet

#include "cli/commands.hpp"
#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "fleet/launchers/slurm/allocation.hpp"
#include "report/json.hpp"

namespace fleetvet::cli {
namespace {

struct SbatchOptions {
    std::string node;
    std::vector<std::string> site;

    void declare(Options& options) {
        options.text("node", "NODE", node, "Its name in Slurm");
        options.texts("--with", "OPTION", site, "An option of your own, such as --with=--partition=low");
    }

    ExitStatus run(Session& session) const {
        if (node.empty()) throw Error("name a node, as in `fleetvet sbatch-options gpu001`");
        const fleet::Words words = fleet::slurm::options_to_have(node, site);
        print_result(session.json() ? report::JsonText().add("options", words).line()
                                    : join(words, " ") + '\n');
        return ExitStatus::success;
    }
};

}  // namespace

Command sbatch_options_command() {
    return make_command<SbatchOptions>("sbatch-options",
                                       "Print the options that give a Slurm job a node to itself",
                                       "fleetvet sbatch-options gpu001");
}

}  // namespace fleetvet::cli

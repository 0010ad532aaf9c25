// One reading of every RDMA port's health. Records with the unit "count" hold totals; the agent takes a
// reading before the load and one after it, and reports the growth.

#include <fmt/core.h>

#include <array>

#include "microbench/worker/parameters.hpp"
#include "microbench/worker/worker.hpp"
#include "platform/devices/nccl_settings.hpp"
#include "platform/devices/pci.hpp"
#include "platform/devices/pci_acs.hpp"
#include "platform/devices/rdma_ports.hpp"
#include "platform/files.hpp"

namespace fleetvet::microbench {
namespace {

namespace fs = std::filesystem;

struct Counter {
    std::string_view metric;
    const char* file;
    double ceiling = 0;  ///< InfiniBand's own counters are narrow, and stop at their largest value.
};

/// `counters/` is InfiniBand's. The names in `hw_counters/` are those of mlx5, and then of Soft-RoCE.
constexpr std::array<Counter, 19> counters{{
    {"link_errors", "counters/symbol_error", 0xffff},
    {"link_errors", "counters/port_rcv_errors", 0xffff},
    {"link_errors", "counters/link_error_recovery", 0xff},
    {"link_errors", "counters/local_link_integrity_errors", 0xf},
    {"link_errors", "counters/excessive_buffer_overrun_errors", 0xf},
    {"link_downs", "counters/link_downed", 0xff},
    {"link_downs", "hw_counters/link_downed"},
    {"discards", "counters/port_xmit_discards"},
    {"discards", "counters/port_rcv_remote_physical_errors"},
    {"discards", "hw_counters/rx_icrc_encapsulated"},
    {"retries", "hw_counters/local_ack_timeout_err"},
    {"retries", "hw_counters/packet_seq_err"},
    {"retries", "hw_counters/out_of_sequence"},
    {"retries", "hw_counters/implied_nak_seq_err"},
    {"retries", "hw_counters/roce_adp_retrans"},
    {"retries", "hw_counters/duplicate_request"},
    {"retries", "hw_counters/completer_retry_err"},
    {"retries", "hw_counters/rcvd_seq_err"},
    {"retries", "hw_counters/out_of_seq_request"},
}};

/// Of the port's own network interface, which sorts before those of its partitions.
std::optional<std::string> mtu_of(const platform::RdmaPort& port) {
    std::optional<fs::path> own;
    std::error_code none;
    for (const fs::path& interface : fs::directory_iterator(port.card_folder / "device/net", none)) {
        const bool is_of_port = platform::number_in(interface / "dev_port").value_or(0) + 1 == port.number;
        if (is_of_port && (!own || interface < *own)) own = interface;
    }
    return own ? platform::read_attribute(*own / "mtu") : std::nullopt;
}

class PortReader {
public:
    explicit PortReader(const platform::RdmaPort& port) : port_(port) {
        name_port(port, subject_);
        if (port.trouble()) return;  // how a dark port is set up is of no account
        if (const auto mtu = mtu_of(port)) subject_.versions["mtu"] = *mtu;
        if (const auto acs = platform::acs_above(port.card_folder / "device"))
            subject_.versions["acs"] = *acs;
    }

    void read_link() const {
        if (const auto trouble = port_.trouble()) {
            Record record = subject_;
            record.metric = "link_up";
            record.outcome = trouble->outcome;
            record.fault = trouble->fault;
            record.detail = trouble->detail;
            record.required = port_.is_named;
            return emit(std::move(record));
        }
        print("link_up", "ports", Better::higher, 1);
        print("link_rate", "GB/s", Better::higher, port_.gigabytes_per_second());
        // As in "400 Gb/sec (4X NDR)".
        print("link_width", "lanes", Better::higher, platform::number_in(port_.folder / "rate", "("));
    }

    void read_pcie() const {
        const fs::path device = port_.card_folder / "device";
        // A virtual function has no link of its own, and reads 0 or 255.
        if (const auto width = platform::number_in(device / "current_link_width");
            width && *width > 0 && *width <= 32) {
            print("pcie_width", "lanes", Better::higher, width);
            print("pcie_speed", "GT/s", Better::higher, platform::number_in(device / "current_link_speed"));
        }
        if (const auto corrected = platform::number_in(device / "aer_dev_correctable", "TOTAL_ERR_COR ")) {
            print("pcie_errors", "count", Better::lower,
                  *corrected +
                      platform::number_in(device / "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL ").value_or(0));
        }
    }

    void read_counters(std::string_view metric, Better better) const {
        std::optional<double> total;
        for (const Counter& counter : counters) {
            const auto count =
                counter.metric == metric ? platform::number_in(port_.folder / counter.file) : std::nullopt;
            if (!count) continue;
            if (counter.ceiling > 0 && *count == counter.ceiling) {
                return print_error(metric,
                                   fmt::format("{} of {} has stopped at {}, and hides new errors; clear it "
                                               "with `perfquery -R -C {} -P {}`",
                                               counter.file, port_.name, *count, port_.card, port_.number));
            }
            total = total.value_or(0) + *count;
        }
        print(metric, "count", better, total);
    }

private:
    void print(std::string_view metric, const char* unit, Better better, std::optional<double> value) const {
        if (!value) return;
        Record record = subject_;
        record.metric = metric;
        record.unit = unit;
        record.better = better;
        record.values = {*value};
        emit(std::move(record));
    }

    void print_error(std::string_view metric, std::string detail) const {
        Record record = subject_;
        record.metric = metric;
        record.outcome = Outcome::error;
        record.detail = std::move(detail);
        emit(std::move(record));
    }

    const platform::RdmaPort& port_;
    Record subject_;
};

}  // namespace

void run_rdma_health(const Parameters& /*none*/) {
    const std::string choice = platform::rdma_port_choice(
        platform::with_nccl_files(platform::current_environment(), platform::system_root()));
    const std::vector<platform::RdmaPort> ports = platform::find_rdma_ports(platform::system_root(), choice);
    if (ports.empty()) return emit(platform::no_port_record(platform::system_root(), choice));
    // So that a port which the choice leaves out is never taken for one that is gone.
    const std::vector<std::string> left_out = platform::rdma_ports_left_out(platform::system_root(), ports);
    for (const std::string& port : left_out)
        emit({.metric = "left_out", .device = port, .unit = "ports", .values = {1}});
    emit({.metric = "port_count",
          .unit = "ports",
          .better = Better::higher,
          .values = {static_cast<double>(ports.size() + left_out.size())}});
    for (const platform::RdmaPort& port : ports) {
        const PortReader reader(port);
        reader.read_link();
        reader.read_pcie();
        reader.read_counters("link_errors", Better::lower);
        reader.read_counters("link_downs", Better::lower);
        // These also grow on the healthy partner of a bad node, so they have no direction and are never
        // judged.
        reader.read_counters("retries", Better::unknown);
        reader.read_counters("discards", Better::unknown);
    }
}

}  // namespace fleetvet::microbench

#pragma once

// What the two files of the stand-in for cuDNN share: descriptors, and the running of a graph.

#include <cudnn.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <vector>

namespace fleetvet::standin {

/// A backend descriptor. One that is given to another is copied.
struct Described {
    cudnnBackendDescriptorType_t type;
    bool finalized = false;
    std::map<int, std::vector<char>> bytes;
    std::map<int, std::vector<Described>> parts;

    [[nodiscard]] bool has(int attribute) const {
        return bytes.contains(attribute) || parts.contains(attribute);
    }
    [[nodiscard]] const Described& part(int attribute) const { return parts.at(attribute).at(0); }

    template <typename Value = std::int64_t>
    [[nodiscard]] std::vector<Value> values(int attribute) const {
        const std::vector<char>& stored = bytes.at(attribute);
        std::vector<Value> all(stored.size() / sizeof(Value));
        std::memcpy(static_cast<void*>(all.data()), stored.data(), stored.size());
        return all;
    }
    template <typename Value = std::int64_t>
    [[nodiscard]] Value value(int attribute) const {
        return values<Value>(attribute).at(0);
    }
    [[nodiscard]] bool is_true(int attribute) const { return has(attribute) && value<char>(attribute) != 0; }
};

/// An operation's tensors. Those of a convolution are its input, weights and output in that order, whichever
/// it writes.
struct Ports {
    std::vector<const Described*> tensors;
    std::size_t written;
    const Described* settings;  ///< Null for a reshape.
};

[[nodiscard]] Ports ports_of(const Described& operation);
[[nodiscard]] bool is_convolution(const Described& operation);

/// From a tensor's first element to its last.
[[nodiscard]] std::size_t extent_bytes(const Described& tensor);

/// Runs the operations in their order, rounding as tensor cores do. Returns the arithmetic that a fused
/// kernel would do.
double run_graph(const std::vector<Described>& operations, const std::map<std::int64_t, void*>& addresses);

}  // namespace fleetvet::standin

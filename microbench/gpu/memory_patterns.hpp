#pragma once

#include <string_view>
#include <vector>

#include "microbench/gpu/runtime/session.hpp"

namespace fleetvet::microbench {

/// Tests of a GPU's free memory, each of which throws `WrongResult`. A pattern is written everywhere before
/// any of it is read, so that reads come from memory, not cache. `pass`, from 1, varies the random patterns.
class MemoryTest {
public:
    /// Takes `share` of the free memory. Throws a `busy` fault if not half of that is to be had.
    MemoryTest(GpuSession& session, double share);

    [[nodiscard]] std::size_t size_bytes() const { return pieces_.size() * pieces_.front().size_bytes(); }

    /// Finds stuck bits, and writes that go to another address.
    void test_patterns(Word pass);

    /// Finds a cell that is disturbed by a write to another. A plain pattern can overwrite the damage unread.
    void test_moving_inversions(Word pass);

    /// Finds a cell that loses its value when it is left alone. It waits twice, once for each value of a bit.
    void test_retention(Duration wait);

private:
    /// `pattern` over each piece, in the order in which it visits addresses.
    [[nodiscard]] std::vector<PatternKernel> everywhere(PatternKernel pattern) const;
    void write(const PatternKernel& pattern);

    GpuSession& session_;
    std::vector<DeviceBuffer> pieces_;
};

}  // namespace fleetvet::microbench

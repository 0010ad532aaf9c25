#include "core/stats/short_median.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "core/base/random.hpp"

namespace fleetvet {
namespace {

TEST(ShortMedian, IsTheMiddleOfTheSortedValuesForEveryCount) {
    Random random(1);
    for (std::size_t count = 1; count <= max_short_median; ++count) {
        for (std::size_t trial = 0; trial < 500; ++trial) {
            std::vector<double> values(count);
            for (double& value : values) value = static_cast<double>(random.below(2 + trial));
            const double median = short_median(values);
            std::ranges::sort(values);
            ASSERT_EQ(median, (values[(count - 1) / 2] + values[count / 2]) / 2) << count;
        }
    }
}

}  // namespace
}  // namespace fleetvet

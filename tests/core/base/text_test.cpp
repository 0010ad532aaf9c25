// Names, numbers, times and host lists as people write them.

#include "core/base/text.hpp"

#include <gmock/gmock.h>

#include "core/base/hostlist.hpp"
#include "core/base/time.hpp"
#include "tests/support/scratch.hpp"

namespace fleetvet {
namespace {

using namespace std::chrono_literals;
using testing::error_of;
using ::testing::HasSubstr;
using Texts = std::vector<std::string>;

/// 56 years with 14 leap days, then January and February.
constexpr Time march_first = Time{std::chrono::days{56 * 365 + 14 + 31 + 28}};

TEST(Text, TrimsNoBreakSpacesToo) {
    EXPECT_EQ(trim("\xc2\xa0 a b\t\r\n"), "a b");
    EXPECT_EQ(trim("  "), "");
}

TEST(Text, SplitKeepsEmptyPieces) {
    EXPECT_EQ(split("a,,b,", ','), (Texts{"a", "", "b", ""}));
    EXPECT_TRUE(split("", ',').empty());
}

TEST(Text, ANumberIsTheWholeTextAndFinite) {
    EXPECT_EQ(parse_number("+1.5e3"), 1500);
    for (const char* text : {"", "1x", "nan", "inf", "1e999", "+-1", " 1", "1,5"})
        EXPECT_FALSE(parse_number(text)) << text;
    EXPECT_EQ(parse_integer("-12"), -12);
    EXPECT_FALSE(parse_integer("1.0"));
    EXPECT_FALSE(parse_integer("9223372036854775808"));
}

TEST(Text, SizesAreBinaryOrDecimalByTheirUnit) {
    EXPECT_EQ(parse_size_bytes("1.5GiB"), 3U << 29U);
    EXPECT_EQ(parse_size_bytes("8 MB"), 8'000'000U);
    EXPECT_EQ(format_size(3U << 29U), "1536MiB");
    EXPECT_THAT(error_of([] { (void)parse_size_bytes("8 parsecs"); }), HasSubstr("is not a size"));
}

TEST(Text, WhatCouldSteerATerminalIsEscaped) {
    EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
    EXPECT_EQ(printable("gp\xc3\xbc \xff"), "gp\xc3\xbc \\xff");
    EXPECT_EQ(quoted(std::string(101, 'x')), "'" + std::string(100, 'x') + "...'");
}

TEST(Text, SuggestsTheNearestName) {
    EXPECT_EQ(suggest("Alhpa", {"strict", "alpha"}), "did you mean 'alpha'? (known: strict, alpha)");
    EXPECT_EQ(suggest("host", {"date", "gpu"}), "the choices are date, gpu");
}

TEST(Text, NaturalOrderReadsDigitsAsNumbersAndIsTotal) {
    const Texts rising{"", "gpu", "gpu02", "gpu2", "gpu2a", "gpu10", "gpu99999999999999999999999", "nic0"};
    for (std::size_t i = 0; i < rising.size(); ++i) {
        for (std::size_t j = 0; j < rising.size(); ++j)
            EXPECT_EQ(natural_less(rising[i], rising[j]), i < j) << rising[i] << ' ' << rising[j];
    }
}

TEST(Text, AStarStandsForAnyRun) {
    EXPECT_TRUE(matches_pattern("*gemm*/bf*", "gpu-gemm/bf16"));
    EXPECT_TRUE(matches_pattern("*", ""));
    EXPECT_FALSE(matches_pattern("gemm", "gpu-gemm"));
    EXPECT_FALSE(matches_pattern("ab*ba", "aba"));
}

TEST(Time, TheUsualSpellingsGiveOneMoment) {
    for (const char* text :
         {"2026-03-01T14:05:00Z", "2026-03-01 14:05", "2026-03-01T15:05:00+01:00", "2026-03-01T08:35:00-0530",
          "20260301T140500Z", "2026/03/01 14:05:00", "01.03.2026 14:05", "1 Mar 2026 2:05 PM",
          "March 1st, 2026 at 14:05", "Sun Mar  1 14:05:00 UTC 2026", "1772373900", "1772373900000",
          "1772373900000000"}) {
        EXPECT_EQ(parse_time(text), march_first + 14h + 5min) << text;
    }
}

TEST(Time, ADateThatReadsTwoWaysNeedsAnOrder) {
    EXPECT_THAT(error_of([] { (void)parse_time("01/03/2026"); }), HasSubstr("--date-order"));
    EXPECT_EQ(parse_time("01/03/2026", DateOrder::day_first), march_first);
    EXPECT_EQ(parse_time("03/01/2026", DateOrder::month_first), march_first);
    EXPECT_EQ(date_order_of("25/03/2026"), DateOrder::day_first);
    EXPECT_EQ(date_order_of("3/25/2026"), DateOrder::month_first);
}

TEST(Time, WhatIsNoTimeIsRefused) {
    for (const char* text : {"", "soon", "2026-02-29", "2026-03-01T24:00", "2026-03-01 02:00 CET", "-5"})
        EXPECT_THAT(error_of([&] { (void)parse_time(text); }), HasSubstr("is not a time")) << text;
}

TEST(Time, ZeroAndMinusOneAreUnknown) {
    EXPECT_EQ(parse_time("0"), unknown_time);
    EXPECT_EQ(parse_time("-1"), unknown_time);
}

TEST(Time, AFractionIsWrittenOnlyWhereThereIsOne) {
    EXPECT_EQ(format_time(march_first), "2026-03-01T00:00:00Z");
    EXPECT_EQ(format_time(march_first + 250ms), "2026-03-01T00:00:00.250Z");
    EXPECT_EQ(parse_time(format_time(march_first + 7us)), march_first + 7us);
}

TEST(Time, ADurationNeedsItsUnit) {
    EXPECT_EQ(parse_duration("1h30m"), 90min);
    EXPECT_EQ(parse_duration("1.5d"), 36h);
    EXPECT_EQ(format_duration(26h), "26 h");
    EXPECT_EQ(format_duration(90min + 30s), "90.5 min");
    for (const char* text : {"90", "", "-1h", "1y"})
        EXPECT_THAT(error_of([&] { (void)parse_duration(text); }), HasSubstr("is not a duration")) << text;
}

TEST(Hostlist, ExpandsInOrderWithPaddingAndWithoutRepeats) {
    EXPECT_EQ(expand_hostlist("gpu[009-010,7], login gpu7"), (Texts{"gpu009", "gpu010", "gpu7", "login"}));
    EXPECT_EQ(expand_hostlist("r[1-2]n[1-2]"), (Texts{"r1n1", "r1n2", "r2n1", "r2n2"}));
}

TEST(Hostlist, BadSyntaxAndHugeListsAreRefused) {
    const auto error = [](const char* list) { return error_of([&] { (void)expand_hostlist(list); }); };
    EXPECT_THAT(error("gpu[1-3"), HasSubstr("unmatched bracket"));
    EXPECT_THAT(error("gpu[3-1]"), HasSubstr("bad range"));
    EXPECT_THAT(error("gpu[]"), HasSubstr("empty brackets"));
    EXPECT_THAT(error("gpu[1-99999999999]"), HasSubstr("over 1000000 names"));
}

TEST(Hostlist, CompressesRunsAndKeepsWidthsApart) {
    EXPECT_EQ(compress_hostlist({"n10", "n9", "login", "n8", "n12"}), "login,n[8-10,12]");
    EXPECT_EQ(expand_hostlist(compress_hostlist({"n01", "n2", "n3"})), (Texts{"n01", "n2", "n3"}));
}

}  // namespace
}  // namespace fleetvet

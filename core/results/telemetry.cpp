#include "core/results/telemetry.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <utility>

#include "core/base/error.hpp"

namespace fleetvet::inline core {
namespace {

constexpr double steps_per_unit = 10;
constexpr double max_magnitude = 1e17;  // so that the tenths of two values differ by less than 2^63
constexpr std::uint64_t max_unpacked_bytes = 64 << 20;

[[noreturn]] void fail_undecodable() {
    throw Error("a block of telemetry is damaged");
}

void put_varint(std::string& bytes, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
    bytes += static_cast<char>(number);
}

std::uint64_t take_varint(std::string_view& bytes) {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
        const auto byte = static_cast<unsigned char>(bytes.front());
        bytes.remove_prefix(1);
        number |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) return number;
    }
    fail_undecodable();
}

/// As the zigzag of its difference from `last`, which it then replaces.
void put_step(std::string& bytes, std::int64_t number, std::int64_t& last) {
    const std::int64_t step = number - std::exchange(last, number);
    put_varint(bytes, static_cast<std::uint64_t>(step) << 1 ^ static_cast<std::uint64_t>(step >> 63));
}

std::int64_t take_step(std::string_view& bytes, std::uint64_t& last) {
    const std::uint64_t zigzag = take_varint(bytes);
    last += zigzag >> 1 ^ (0 - (zigzag & 1));
    return static_cast<std::int64_t>(last);
}

/// Of things that take a byte or more each.
std::size_t take_count(std::string_view& bytes) {
    const std::uint64_t count = take_varint(bytes);
    if (count > bytes.size()) fail_undecodable();
    return count;
}

}  // namespace

std::string encode_series(std::span<const TimeSeries> series) {
    std::string plain;
    for (const TimeSeries& one : series) {
        for (const std::string* text : {&one.signal, &one.device, &one.part, &one.model}) {
            put_varint(plain, text->size());
            plain += *text;
        }
        put_varint(plain, one.points.size());
        std::int64_t last = 0;
        for (const Point& point : one.points)
            put_step(plain, point.time.time_since_epoch() / std::chrono::seconds{1}, last);
        last = 0;
        for (const Point& point : one.points)
            put_step(plain,
                     std::llround(std::clamp(point.value, -max_magnitude, max_magnitude) * steps_per_unit),
                     last);
    }
    std::string bytes;
    put_varint(bytes, plain.size());
    const std::size_t start = bytes.size();
    uLongf size = compressBound(plain.size());
    bytes.resize(start + size);
    if (compress(reinterpret_cast<Bytef*>(&bytes[start]), &size, reinterpret_cast<const Bytef*>(plain.data()),
                 plain.size()) != Z_OK)
        throw std::bad_alloc();
    bytes.resize(start + size);
    return bytes;
}

std::vector<TimeSeries> decode_series(std::string_view bytes) {
    uLongf size = take_varint(bytes);
    if (size > max_unpacked_bytes) fail_undecodable();
    std::string plain(size, '\0');
    if (uncompress(reinterpret_cast<Bytef*>(plain.data()), &size,
                   reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != Z_OK ||
        size != plain.size())
        fail_undecodable();
    std::vector<TimeSeries> series;
    for (std::string_view rest = plain; !rest.empty();) {
        TimeSeries& one = series.emplace_back();
        for (std::string* text : {&one.signal, &one.device, &one.part, &one.model}) {
            const std::size_t length = take_count(rest);
            *text = rest.substr(0, length);
            rest.remove_prefix(length);
        }
        one.points.resize(take_count(rest));
        std::uint64_t last = 0;
        for (Point& point : one.points) {
            const std::int64_t seconds = take_step(rest, last);
            if (seconds < 0 || seconds > std::int64_t{1} << 40) fail_undecodable();
            point.time = Time{std::chrono::seconds{seconds}};
        }
        last = 0;
        for (Point& point : one.points)
            point.value = static_cast<double>(take_step(rest, last)) / steps_per_unit;
    }
    return series;
}

}  // namespace fleetvet::inline core

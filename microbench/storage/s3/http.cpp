#include "microbench/storage/s3/http.hpp"

#include <curl/curl.h>

#include <algorithm>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "microbench/storage/volume/heartbeat.hpp"
#include "platform/http/url.hpp"

namespace fleetvet::microbench::storage {
namespace {

using namespace std::chrono_literals;

/// A page of a listing has a thousand keys of up to 1 KiB.
constexpr std::size_t max_body_bytes = 16 << 20;

/// Below any server's keep-alive timeout. A connection that has been unused for longer may be closed just as
/// a request sets out, which is nobody's fault.
constexpr Duration idle_after = 500ms;

/// What libcurl's callbacks work on.
struct Transfer {
    CURL* handle;
    const HttpRequest& request;
    HttpResponse& response;
    curl_off_t moved_bytes = 0;
    std::size_t sendings = 0;
};

std::size_t take_bytes(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
    auto& [handle, request, response, moved, sendings] = *static_cast<Transfer*>(context);
    long status = 0;
    ::curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    if (request.range.empty() || status >= 300) {
        if (response.body.size() + count > max_body_bytes) return 0;
        response.body.append(bytes, count);
        return count;
    }
    if (response.range_bytes + count > request.range.size() || (status != 206 && request.offset > 0))
        return 0;
    std::copy_n(bytes, count, request.range.data() + response.range_bytes);
    response.range_bytes += count;
    return count;
}

int watch_transfer(void* context, curl_off_t, curl_off_t received, curl_off_t, curl_off_t sent) {
    if (std::exchange(static_cast<Transfer*>(context)->moved_bytes, received + sent) < received + sent)
        note_progress();
    return must_stop() ? 1 : 0;
}

int count_sending(void* context, char*, char*, int, int) {
    ++static_cast<Transfer*>(context)->sendings;
    return CURL_PREREQFUNC_OK;
}

Breakage breakage_of(CURLcode result) {
    switch (result) {
        case CURLE_OK: return Breakage::none;
        case CURLE_COULDNT_RESOLVE_HOST: return Breakage::name;
        case CURLE_OPERATION_TIMEDOUT: return Breakage::silence;
        case CURLE_PEER_FAILED_VERIFICATION:
        case CURLE_SSL_CACERT_BADFILE: return Breakage::certificate;
        case CURLE_URL_MALFORMAT: return Breakage::address;
        case CURLE_WRITE_ERROR: return Breakage::answer;
        default: return Breakage::connection;
    }
}

void read_headers(CURL* curl, HttpResponse& response) {
    const auto header = [&](const char* name) {
        curl_header* found = nullptr;
        return ::curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
    };
    const auto time_in = [&](const char* name) {
        const std::time_t seconds = ::curl_getdate(header(name), nullptr);
        return seconds > 0 && seconds < std::time_t{1} << 40 ? Time{std::chrono::seconds{seconds}}
                                                             : unknown_time;
    };
    curl_off_t length = 0;
    ::curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    if (::curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length) == CURLE_OK && length > 0)
        response.length_bytes = static_cast<std::uint64_t>(length);
    response.modified = time_in("Last-Modified");
    response.date = time_in("Date");
    response.etag = header("ETag");
    response.retry_after =
        1ms * std::clamp<std::int64_t>(parse_integer(header("x-amz-retry-after")).value_or(0), 0, INT32_MAX);
}

}  // namespace

std::string encoded_key(std::string_view key) {
    return platform::percent_encoded(key, "-._~/");
}

std::string encoded_fields(const HttpFields& fields) {
    std::string text;
    for (const auto& [name, value] : fields)
        text += (text.empty() ? "" : "&") + name + '=' + platform::percent_encoded(value, "-._~");
    return text;
}

HttpConnections::HttpConnections(Endpoint endpoint, Duration silence)
    : endpoint_(std::move(endpoint)), silence_(silence) {
    static const CURLcode started = ::curl_global_init(CURL_GLOBAL_DEFAULT);
    if (started != CURLE_OK) throw Error("libcurl does not start: {}", ::curl_easy_strerror(started));
}

HttpConnections::Handle HttpConnections::take_handle() {
    const std::lock_guard lock(mutex_);
    Handle handle = idle_.empty() ? Handle{{::curl_easy_init(), ::curl_easy_cleanup}, Clock::now()}
                                  : std::move(idle_.back());
    if (!idle_.empty()) idle_.pop_back();
    if (!handle.curl) throw std::bad_alloc();
    ::curl_easy_reset(handle.curl.get());  // which keeps its connection
    return handle;
}

HttpResponse HttpConnections::exchange(const HttpRequest& request, const HttpFields& headers) {
    Handle handle = take_handle();
    CURL* curl = handle.curl.get();
    const bool was_idle = Clock::now() - handle.last_used > idle_after;
    const auto set = [&](CURLoption option, auto value) {
        if (const CURLcode result = ::curl_easy_setopt(curl, option, value); result != CURLE_OK)
            throw Error("libcurl refuses option {}: {}", static_cast<int>(option),
                        ::curl_easy_strerror(result));
    };
    const std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(
        ::curl_slist_append(nullptr, "Accept: */*"), ::curl_slist_free_all);
    for (const auto& [name, value] : headers) {
        if (!lines || ::curl_slist_append(lines.get(), (name + ": " + value).c_str()) == nullptr)
            throw std::bad_alloc();
    }

    HttpResponse response;
    Transfer transfer{curl, request, response};
    const long silence_seconds = std::max<long>(silence_ / 1s, 1);
    const std::string query = request.query.empty() ? "" : '?' + encoded_fields(request.query);
    set(CURLOPT_URL, (endpoint_.url() + encoded_key(request.key) + query).c_str());
    set(CURLOPT_PATH_AS_IS, 1L);  // "a/../b" is a key like any other
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_HTTPHEADER, lines.get());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, silence_seconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, silence_seconds);
    set(CURLOPT_BUFFERSIZE, 256L << 10);
    set(CURLOPT_WRITEFUNCTION, take_bytes);
    set(CURLOPT_WRITEDATA, &transfer);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, watch_transfer);
    set(CURLOPT_XFERINFODATA, &transfer);
    set(CURLOPT_PREREQFUNCTION, count_sending);
    set(CURLOPT_PREREQDATA, &transfer);
    if (endpoint_.is_loopback) set(CURLOPT_PROXY, "");
    if (!endpoint_.ca_bundle.empty()) set(CURLOPT_CAINFO, endpoint_.ca_bundle.c_str());
    if (!request.range.empty())
        set(CURLOPT_RANGE,
            fmt::format("{}-{}", request.offset, request.offset + request.range.size() - 1).c_str());
    if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (request.method == "PUT" || request.method == "POST") {
        set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
        set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    }
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());

    const CURLcode result = ::curl_easy_perform(curl);
    response.breakage = breakage_of(result);
    read_headers(curl, response);
    response.is_repeat = transfer.sendings > 1;
    if (response.is_repeat) response.drops = transfer.sendings - (was_idle ? 2 : 1);
    if (result != CURLE_OK) {
        // The handle goes: it has no connection left, and libcurl 7 may hold it to be still at work.
        response.breakage_text = ::curl_easy_strerror(result);
        return response;
    }
    handle.last_used = Clock::now();
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(handle));
    return response;
}

}  // namespace fleetvet::microbench::storage

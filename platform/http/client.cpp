#include "platform/http/client.hpp"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <exception>
#include <memory>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/version.hpp"
#include "platform/http/url.hpp"

namespace fleetvet::platform {
namespace {

/// It is never closed: a look-up that was given up may still be running in it.
class Curl {
    void* library_ = open();

    static void* open() {
        void* library = ::dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
        if (library == nullptr) throw Error("libcurl cannot be loaded, so install it: {}", ::dlerror());
        return library;
    }

    template <typename Function>
    Function* find(const char* name) const {
        void* symbol = ::dlsym(library_, name);
        if (symbol == nullptr) throw Error("libcurl lacks {}", name);
        return reinterpret_cast<Function*>(symbol);
    }

public:
    Curl() {
        const CURLcode started = find<decltype(curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT);
        if (started != CURLE_OK) throw Error("libcurl does not start: {}", describe(started));
    }

    decltype(&curl_easy_init) init = find<decltype(curl_easy_init)>("curl_easy_init");
    decltype(&curl_easy_cleanup) cleanup = find<decltype(curl_easy_cleanup)>("curl_easy_cleanup");
    decltype(&curl_easy_setopt) set = find<decltype(curl_easy_setopt)>("curl_easy_setopt");
    decltype(&curl_easy_getinfo) get = find<decltype(curl_easy_getinfo)>("curl_easy_getinfo");
    decltype(&curl_easy_perform) perform = find<decltype(curl_easy_perform)>("curl_easy_perform");
    decltype(&curl_easy_strerror) describe = find<decltype(curl_easy_strerror)>("curl_easy_strerror");
    decltype(&curl_slist_append) append = find<decltype(curl_slist_append)>("curl_slist_append");
    decltype(&curl_slist_free_all) free_list = find<decltype(curl_slist_free_all)>("curl_slist_free_all");
};

/// An exception must not pass through libcurl.
struct BodyReader {
    const HttpRequest& request;
    std::exception_ptr failure;
};

std::size_t read_body(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
    auto& reader = *static_cast<BodyReader*>(context);
    if (!reader.request.on_body) return 0;
    try {
        reader.request.on_body({bytes, count});
        return count;
    } catch (...) {
        reader.failure = std::current_exception();
        return 0;
    }
}

std::vector<std::string> headers_of(const HttpRequest& request) {
    if (printable(request.bearer_token) != request.bearer_token)
        throw Error("the token has a line break or another control character in it");
    std::vector<std::string> headers;
    if (request.json) headers.emplace_back("Content-Type: application/json");
    if (!request.bearer_token.empty()) headers.push_back("Authorization: Bearer " + request.bearer_token);
    return headers;
}

}  // namespace

HttpResponse send_request(const HttpRequest& request) {
    using namespace std::chrono_literals;
    static const Curl curl;
    const std::unique_ptr<curl_slist, decltype(curl.free_list)> headers(curl.append(nullptr, "Expect:"),
                                                                        curl.free_list);
    const std::unique_ptr<CURL, decltype(curl.cleanup)> handle(curl.init(), curl.cleanup);
    if (!handle || !headers) throw std::bad_alloc();
    for (const std::string& header : headers_of(request)) {
        if (curl.append(headers.get(), header.c_str()) == nullptr) throw std::bad_alloc();
    }
    const auto check = [](CURLcode result) {
        if (result != CURLE_OK) throw Error("{}", curl.describe(result));
    };
    const auto set = [&](CURLoption option, auto value) { check(curl.set(handle.get(), option, value)); };

    BodyReader reader{request};
    if (parse_url(request.url).is_loopback()) set(CURLOPT_PROXY, "");
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, fmt::format("fleetvet/{}", program_version()).c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_ACCEPT_ENCODING, "");
    set(CURLOPT_TIMEOUT_MS, std::max<long>(request.timeout / 1ms, 1));
    set(CURLOPT_WRITEFUNCTION, read_body);
    set(CURLOPT_WRITEDATA, &reader);
    if (!request.ca_file.empty()) set(CURLOPT_CAINFO, request.ca_file.c_str());
    if (request.json) {
        set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.json->size()));
        set(CURLOPT_POSTFIELDS, request.json->c_str());
    }
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    // Otherwise a name server that hangs is waited for past the deadline. An older library refuses it.
    static_cast<void>(curl.set(handle.get(), CURLOPT_QUICK_EXIT, 1L));
#endif

    const CURLcode result = curl.perform(handle.get());
    if (reader.failure) std::rethrow_exception(reader.failure);
    if (result == CURLE_OPERATION_TIMEDOUT)
        throw Error("no answer came within {}", format_duration(request.timeout));
    if (result != CURLE_WRITE_ERROR || request.on_body) check(result);
    HttpResponse response;
    curl_off_t wait_seconds = 0;
    check(curl.get(handle.get(), CURLINFO_RESPONSE_CODE, &response.status));
    if (curl.get(handle.get(), CURLINFO_RETRY_AFTER, &wait_seconds) == CURLE_OK)
        response.retry_after = 1s * std::clamp<curl_off_t>(wait_seconds, 0, INT32_MAX);
    return response;
}

}  // namespace fleetvet::platform

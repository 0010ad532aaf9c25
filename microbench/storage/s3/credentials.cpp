#include "microbench/storage/s3/credentials.hpp"

#include "core/base/text.hpp"
#include "microbench/storage/volume/fault.hpp"

namespace fleetvet::microbench::storage {

CredentialCache::CredentialCache(CredentialSource source, Clock::time_point now)
    : source_(std::move(source)), state_(fetch(now)) {}

CredentialCache::State CredentialCache::fetch(Clock::time_point now) const {
    const Credentials fresh = source_();
    for (const std::string& text : {fresh.access_key, fresh.secret_key, fresh.token}) {
        if (printable(text) != text)
            throw Fault(Outcome::error, "an S3 credential contains a control character; enter it again");
    }
    State state{std::make_shared<const Credentials>(fresh)};
    if (fresh.lifetime) {
        // One that ends in the year 9999 would overflow the clock.
        const Duration lifetime = std::min<Duration>(*fresh.lifetime, std::chrono::years{1});
        state.renewal = now + lifetime * 4 / 5;
        state.expiry = now + lifetime * 19 / 20;  // a request takes time to arrive
    }
    return state;
}

CredentialCache::State CredentialCache::state() {
    const std::lock_guard lock(mutex_);
    return state_;
}

CredentialCache::Shared CredentialCache::get(Clock::time_point now) {
    const State seen = state();
    if (now < seen.renewal) return seen.credentials;
    const auto start = Clock::now();
    const bool is_usable = now < seen.expiry;
    std::unique_lock renewing(renewing_, std::try_to_lock);
    if (!renewing && is_usable) return seen.credentials;
    if (!renewing) renewing.lock();
    State next = state();
    // Those that waited for another thread's renewal share its result, good or bad.
    if (next.credentials == seen.credentials && next.failure == seen.failure) {
        try {
            next = fetch(now);
        } catch (const Fault&) {
            next.failure = std::current_exception();
            if (now < next.expiry) next.renewal = now + (next.expiry - now) / 2;
        }
        const std::lock_guard lock(mutex_);
        state_ = next;
    }
    note_credential_delay(Clock::now() - start);
    if (next.failure && !is_usable) std::rethrow_exception(next.failure);
    return next.credentials;
}

bool CredentialCache::discard(const Shared& refused) {
    const std::lock_guard lock(mutex_);
    if (!refused->lifetime) return false;
    if (state_.credentials == refused) state_.renewal = state_.expiry = Clock::time_point::min();
    return true;
}

}  // namespace fleetvet::microbench::storage

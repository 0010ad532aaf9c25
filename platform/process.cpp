#include "platform/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/utf8.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/paths.hpp"
#include "platform/reaper.hpp"

namespace fleetvet::platform {
namespace {

using Clock = std::chrono::steady_clock;
using LineCallback = std::function<void(std::string_view)>;

constexpr std::chrono::milliseconds tick{50};
constexpr std::size_t tail_bytes = 2048;

/// Under a `Deadline`. It is enough for a client to pass the signal on.
constexpr std::chrono::milliseconds hurried_grace{200};

Duration grace_of(const Process& process) {
    return Deadline::is_set() ? std::min<Duration>(process.grace, hurried_grace) : process.grace;
}

bool must_stop(const Process& process) {
    return process.interruptible ? interrupted() : Deadline::has_outermost_passed();
}

[[noreturn]] void throw_errno() {
    throw std::system_error(errno, std::generic_category());
}

/// Reading never blocks.
struct Pipe {
    Pipe() {
        std::array<int, 2> ends{};
        if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno();
        reader = FileDescriptor(ends[0]);
        writer = FileDescriptor(ends[1]);
        if (::fcntl(reader.get(), F_SETFL, O_NONBLOCK) != 0) throw_errno();
    }

    /// How much was read. Closes the reader at the end of the stream.
    std::size_t read(void* buffer, std::size_t size) {
        const ssize_t count = reader ? ::read(reader.get(), buffer, size) : 0;
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) reader = FileDescriptor();
        return count > 0 ? static_cast<std::size_t>(count) : 0;
    }

    FileDescriptor reader;
    FileDescriptor writer;
};

/// One output stream of the child, cut into lines.
class LineStream {
public:
    LineStream(const LineCallback& on_line, std::size_t limit_bytes)
        : on_line_(on_line), limit_bytes_(limit_bytes) {}

    /// Reads one block, and says whether there was any. What passes the limit is dropped.
    bool pump() {
        std::array<char, 1 << 16> block;
        std::string_view text(block.data(), pipe.read(block.data(), block.size()));
        if (text.empty()) return false;
        const std::size_t room = flooded() ? 0 : limit_bytes_ - seen_bytes_;
        seen_bytes_ += text.size();
        text = text.substr(0, room);
        tail += text;
        if (tail.size() > tail_bytes) tail.erase(0, tail.size() - tail_bytes);
        if (!on_line_) return true;
        for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
             text.remove_prefix(end + 1)) {
            line_ += text.substr(0, end);
            deliver();
        }
        line_ += text;
        return true;
    }

    /// Takes what is left in the pipe. A last line with no ending counts only if it is `whole`.
    void finish(bool whole) {
        while (!flooded() && pump()) continue;
        if (whole && !flooded() && !line_.empty()) deliver();
    }

    [[nodiscard]] bool flooded() const { return seen_bytes_ > limit_bytes_; }

    Pipe pipe;
    std::string tail;

private:
    void deliver() {
        if (line_.ends_with('\r')) line_.pop_back();
        on_line_(line_);
        line_.clear();
    }

    const LineCallback& on_line_;
    std::size_t limit_bytes_;
    std::size_t seen_bytes_ = 0;
    std::string line_;
};

/// A file rather than a pipe, so that a child that does not read cannot block us or raise SIGPIPE.
FileDescriptor input_file(std::string_view text) {
    FileDescriptor file(text.empty() ? ::open("/dev/null", O_RDONLY | O_CLOEXEC)
                                     : ::memfd_create("input", MFD_CLOEXEC));
    if (!file) throw_errno();
    write_all(file.get(), text, "a child's input");
    if (::lseek(file.get(), 0, SEEK_SET) < 0) throw_errno();
    return file;
}

/// A running program under its reaper. The constructor throws `std::system_error`.
class Child {
public:
    Child(const Process& process, const ProcessListener& listener)
        : output(listener.on_line, process.max_output_bytes),
          errors(listener.on_error_line, process.max_output_bytes),
          grace_(grace_of(process)) {
        const std::string& name = process.arguments.at(0);
        const auto program = name.find('/') == std::string::npos ? find_program(name) : name;
        if (!program) throw std::system_error(ENOENT, std::generic_category());
        Variables variables = process.environment;
        Variables inherited = current_environment();
        for (const std::string& variable : process.unset) inherited.erase(variable);
        variables.merge(inherited);
        std::vector<std::string> assignments;
        for (const auto& [key, value] : variables) assignments.push_back(key + '=' + value);
        const FileDescriptor input = input_file(process.input);
        reaper_ = start_reaper(
            {*program,
             process.arguments,
             std::move(assignments),
             {input.get(), output.pipe.writer.get(), errors.pipe.writer.get(), reports_.writer.get()}});
        for (Pipe* pipe : {&output.pipe, &errors.pipe, &reports_}) pipe->writer = FileDescriptor();
    }
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    ~Child() {
        // The reaper is still at work here only after an exception, or when the program is given up.
        if (!gone()) signal(reaper_kill);
        for (const auto end = Clock::now() + grace_; !gone() && !given_up && Clock::now() < end;) {
            ::poll(nullptr, 0, 1);
            read_reports();
        }
        if (!gone()) signal(SIGKILL);
        while (::waitpid(reaper_, nullptr, 0) < 0 && errno == EINTR) continue;
    }

    /// Waits a tick at most for something to happen.
    void pump() {
        std::array<pollfd, 3> watched{{{output.pipe.reader.get(), POLLIN, 0},
                                       {errors.pipe.reader.get(), POLLIN, 0},
                                       {reports_.reader.get(), POLLIN, 0}}};
        if (::poll(watched.data(), watched.size(), static_cast<int>(tick.count())) <= 0) return;
        output.pump();
        errors.pump();
        read_reports();
    }

    void signal(int number) const { ::kill(reaper_, number); }

    /// The program and all its descendants have ended.
    [[nodiscard]] bool gone() const { return !reports_.reader; }

    LineStream output;
    LineStream errors;
    std::optional<ReaperReport> report;
    bool given_up = false;

private:
    void read_reports() {
        for (ReaperReport message{}; reports_.read(&message, sizeof message) == sizeof message;) {
            if (!report) report = message;
        }
    }

    Duration grace_;
    Pipe reports_;
    pid_t reaper_ = -1;
};

Ending ending_of(ReaperReport::Kind kind) {
    switch (kind) {
        case ReaperReport::Kind::exited: return Ending::exited;
        case ReaperReport::Kind::signalled: return Ending::signalled;
        case ReaperReport::Kind::not_started: break;
    }
    return Ending::not_started;
}

ProcessResult supervise(Child& child, const Process& process, const ProcessListener& listener) {
    const auto start = Clock::now();
    const auto elapsed = [&] { return std::chrono::duration_cast<Duration>(Clock::now() - start); };
    const auto flooded = [&] { return child.output.flooded() || child.errors.flooded(); };
    Duration next_tick{};
    const auto pump_until = [&](Duration end, auto finished) {
        while (!child.gone() && !finished() && elapsed() < end) {
            child.pump();
            if (!listener.on_tick || elapsed() < next_tick) continue;
            next_tick = elapsed() + tick;
            listener.on_tick(elapsed());
        }
    };
    const auto reported = [&] { return child.report.has_value(); };

    // A reaper that is killed from outside takes the program with it, and reports nothing.
    ProcessResult result{.ending = Ending::signalled, .code = SIGKILL};
    const auto cut_short = [&] { return must_stop(process); };
    pump_until(process.timeout, [&] { return reported() || flooded() || cut_short(); });
    result.elapsed = elapsed();
    // If we ourselves were held up, as by Ctrl-Z, it may have finished in good time.
    if (!reported() && !child.gone()) child.pump();
    const bool by_itself = reported() || child.gone();
    if (reported()) {
        result.ending = ending_of(child.report->kind);
        result.code = child.report->code;
    } else if (!by_itself) {
        result.ending = flooded() ? Ending::flooded : cut_short() ? Ending::interrupted : Ending::timed_out;
        result.code = 0;
        child.signal(reaper_terminate);
        pump_until(elapsed() + grace_of(process), reported);
        if (!child.gone()) child.signal(reaper_kill);
    }
    pump_until(elapsed() + grace_of(process), [] { return false; });
    result.abandoned = child.given_up = !child.gone();

    child.output.finish(result.ending == Ending::exited);
    child.errors.finish(true);
    if (by_itself && flooded()) result.ending = Ending::flooded;
    result.error_tail = child.errors.tail;
    return result;
}

std::string describe_ending(const ProcessResult& result) {
    switch (result.ending) {
        case Ending::exited: return fmt::format("exited with status {}", result.code);
        case Ending::signalled:
            return fmt::format("was killed by signal {} ({})", result.code, ::strsignal(result.code));
        case Ending::not_started:
            return "could not be started: " + std::generic_category().message(result.code);
        case Ending::timed_out:
            return "was stopped at its deadline, after " + format_duration(result.elapsed);
        case Ending::flooded: return "was stopped for printing too much";
        case Ending::interrupted: break;
    }
    return Deadline::is_set() && !signalled() ? "was stopped at the time limit" : "was interrupted";
}

}  // namespace

Variables current_environment() {
    Variables variables;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view text(*entry);
        const std::size_t equals = text.find('=');
        if (equals != std::string_view::npos)
            variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return variables;
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
    const auto runnable = [](const std::filesystem::path& path) {
        std::error_code ignored;
        return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
    };
    if (name.find('/') != std::string::npos) return runnable(name) ? std::optional(name) : std::nullopt;
    // Slurm runs its prolog with no PATH.
    for (const std::string& folder :
         split(environment_value("PATH").value_or("/usr/local/bin:/usr/bin:/bin"), ':')) {
        std::filesystem::path path = std::filesystem::path(folder) / name;
        if (!folder.empty() && runnable(path)) return path;
    }
    return std::nullopt;
}

ProcessResult run_process(const Process& process, const ProcessListener& listener) {
    if (must_stop(process)) return {.ending = Ending::interrupted};
    std::optional<Child> child;
    try {
        child.emplace(process, listener);
    } catch (const std::system_error& error) {
        return {.ending = Ending::not_started, .code = error.code().value()};
    }
    return supervise(*child, process, listener);
}

std::string describe(const ProcessResult& result) {
    std::string text = describe_ending(result);
    if (result.abandoned) text += ", and a process of it could not be killed";
    const std::string_view tail = trim(result.error_tail);
    const std::string_view last_line = tail.substr(tail.find_last_of('\n') + 1);
    constexpr std::size_t longest = 300;
    if (!last_line.empty()) text += ": " + printable(leading_text(last_line, longest));
    return text;
}

}  // namespace fleetvet::platform

#include "runners/java_compilers.hpp"

#include <limits>

#include "common/sandbox/verdict.hpp"

namespace runners {
namespace {

// Each compiler process takes a few hundred megabytes, and is fast enough for several jobs.
constexpr int kMaxCompilers = 8;

}  // namespace

// A running drivers/Compiler.java, in a sandbox of its own.
class JavaCompilers::Compiler {
 public:
  Compiler(const Sandbox& sandbox, const Job& job, const Mounts& access,
           const std::stop_token& stop)
      : process_(sandbox.open(access, stop)) {
    process_->start(job);
  }

  // Nothing if the compiler has died.
  std::optional<Compiled> compile(const std::string& source, const std::stop_token& stop) const {
    common::send_message(process_->service(), source);
    const auto next = [&] { return await_message(process_->service(), stop); };
    std::optional<th::Ruling> result = parse_verdict(next().value_or(""));
    if (!result) return std::nullopt;
    if (!result->passed()) return *std::move(result);
    std::vector<File> classes;
    while (const std::optional<std::string> name = next()) {
      if (name->empty()) return classes;
      classes.push_back({*name + ".class", next().value_or("")});
    }
    return std::nullopt;
  }

  std::string exit_reason(const std::stop_token& stop) const {
    return describe(process_->outcome(stop));
  }

 private:
  std::unique_ptr<SandboxProcess> process_;
};

// Waits for one of kMaxCompilers slots, takes an idle compiler from the pool if there is one, and
// returns both when destroyed.
class JavaCompilers::Lease {
 public:
  explicit Lease(JavaCompilers& pool) : pool_(pool) {
    std::unique_lock lock(pool_.mutex_);
    pool_.lease_ended_.wait(lock, [&] { return pool_.leases_ < kMaxCompilers; });
    ++pool_.leases_;
    if (pool_.idle_.empty()) return;
    compiler = std::move(pool_.idle_.back());
    pool_.idle_.pop_back();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::scoped_lock lock(pool_.mutex_);
    // A compiler that an exception interrupted is discarded: its reply would go to the next
    // request.
    if (compiler && std::uncaught_exceptions() == 0) pool_.idle_.push_back(std::move(compiler));
    --pool_.leases_;
    pool_.lease_ended_.notify_one();
  }

  std::unique_ptr<Compiler> compiler;

 private:
  JavaCompilers& pool_;
};

JavaCompilers::JavaCompilers(const Sandbox& sandbox, Step service, Mounts mounts)
    : sandbox_(sandbox), mounts_(std::move(mounts)) {
  service.limits.seconds = std::numeric_limits<double>::infinity();
  service.is_service = true;
  job_.steps.push_back(std::move(service));
}

JavaCompilers::~JavaCompilers() = default;

Compiled JavaCompilers::compile(const std::string& source, const std::stop_token& stop) {
  Lease lease(*this);
  for (int fresh_starts = 0;;) {
    if (!lease.compiler) {
      lease.compiler = std::make_unique<Compiler>(sandbox_, job_, mounts_, stop);
      ++fresh_starts;
    }
    if (std::optional<Compiled> compiled = lease.compiler->compile(source, stop))
      return *std::move(compiled);
    if (fresh_starts == 2) {
      throw th::InputError("the Java compiler stopped: " + lease.compiler->exit_reason(stop));
    }
    lease.compiler.reset();
  }
}

}  // namespace runners

#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

#include "base/observer.hpp"
#include "format/json.hpp"
#include "io/output.hpp"

namespace sf {

enum class ExitStatus : uint8_t {
  ok = 0,
  partial = 1,
  usage = 2,
  failed = 3,
  damaged = 4,
  busy = 75,
  reader_left = 141
};

/// A tool's standard output and error, and the status that its reports add up to.
class Console : public Observer {
 public:
  explicit Console(std::string tool);
  ~Console() override;

  Output& out() { return out_; }
  /// Ends records with NUL, and leaves names exact.
  bool nul_separated = false;
  bool json = false;
  bool quiet = false;
  /// What progress is counted in.
  std::string_view unit = "file";
  /// Also told each path that was skipped.
  std::function<void(std::string_view)> on_skip;

  /// For a tool whose statuses are those of another program.
  std::function<int(ExitStatus)> final_status;
  /// Also told each message.
  std::function<void(const std::string&)> on_message;

  /// `name` as a list has it, or as a terminal can safely show it.
  std::string_view shown(std::string_view name);
  /// Prints the parts and ends the record.
  template <class... Parts>
  void line(const Parts&... parts) {
    out_.print(parts..., nul_separated ? '\0' : '\n');
  }
  /// Prints one JSON object, whose members `fill` adds.
  template <class Fill>
  void object(Fill fill) {
    object_.clear();
    JsonWriter writer{object_};
    fill(writer);
    writer.end_line();
    out_.write(object_);
  }
  /// A line of a dry run.
  void action(std::string_view verb, std::string_view path);
  void message(std::string_view text);
  /// Progress would garble data that goes to the same terminal.
  void share_terminal_with_data() { shows_progress_ = shows_progress_ && !out_.is_terminal(); }
  void end_progress();
  ExitStatus status() const { return status_; }

  void skipped(std::string_view path, std::string_view cause) override;
  void damaged(std::string_view path, std::string_view cause) override;
  void note(std::string_view text) override;
  void advance(uint64_t files, uint64_t bytes) override;
  void waiting(std::string_view why) override;

 private:
  void report(ExitStatus status, std::string_view path, std::string_view cause);
  void write_error(std::string_view text);

  std::string tool_;
  Output out_;
  std::string object_;
  std::string quoted_;
  std::recursive_mutex mutex_;
  ExitStatus status_ = ExitStatus::ok;
  std::atomic<bool> shows_progress_;
  bool progress_shown_ = false;
  uint64_t files_ = 0;
  uint64_t bytes_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point last_shown_ = start_;
};

}  // namespace sf

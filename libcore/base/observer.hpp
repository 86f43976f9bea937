#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.hpp"

namespace sf {

/// How long work tells its caller what happens. Any thread may call it.
class Observer {
 public:
  virtual ~Observer() = default;

  /// The path was left out; the rest of the work goes on.
  virtual void skipped(std::string_view /*path*/, std::string_view /*cause*/) {}
  /// The path's stored data is damaged or missing.
  virtual void damaged(std::string_view /*path*/, std::string_view /*cause*/) {}
  /// Worth knowing, though nothing was left undone.
  virtual void note(std::string_view /*message*/) {}
  /// This many more files and bytes are done.
  virtual void advance(uint64_t /*files*/, uint64_t /*bytes*/) {}
  /// Told once, when a wait for another process has lasted a while.
  virtual void waiting(std::string_view /*why*/) {}

  /// Reports an error that concerns `path` alone, and rethrows any other.
  void failed(std::string_view path, const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const DamageError& damage) {
      damaged(path, damage.what());
    } catch (const PathError& problem) {
      skipped(path, problem.what());
    } catch (const IoError& problem) {
      if (problem.is_out_of_space()) throw;
      skipped(path, problem.cause());
    }
  }
};

}  // namespace sf

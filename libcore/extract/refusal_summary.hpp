#pragma once

#include <map>

#include "base/observer.hpp"

namespace sf {

/// Passes reports on, but gives a directory that cannot be written one report for all beneath it.
class RefusalSummary final : public Observer {
 public:
  explicit RefusalSummary(Observer& observer) : observer_{observer} {}

  void skipped(std::string_view path, std::string_view cause) override;
  void damaged(std::string_view path, std::string_view cause) override { observer_.damaged(path, cause); }
  void note(std::string_view message) override { observer_.note(message); }
  void advance(uint64_t files, uint64_t bytes) override { observer_.advance(files, bytes); }
  /// Makes the reports that it has held back.
  void finish();

 private:
  struct Refusal {
    std::string path;
    std::string cause;
    uint64_t more = 0;
  };

  Observer& observer_;
  /// The first in each directory.
  std::map<std::string, Refusal, std::less<>> refusals_;
};

}  // namespace sf

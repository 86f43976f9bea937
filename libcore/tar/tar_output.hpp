#pragma once

#include "io/output.hpp"
#include "io/unfinished.hpp"
#include "store/store.hpp"

namespace sf {

/// Where an archive goes.
class TarOutput {
 public:
  virtual ~TarOutput() = default;
  /// Call this before members that must stay together, with their size.
  virtual Output& room_for(uint64_t bytes) = 0;
  /// Ends the archive.
  virtual void finish() = 0;
};

class OneTar final : public TarOutput {
 public:
  explicit OneTar(Output& output) : output_{output} {}
  Output& room_for(uint64_t /*bytes*/) override { return output_; }
  void finish() override;

 private:
  Output& output_;
};

/// File names with a number in them.
class NumberedNames {
 public:
  /// `pattern` has one "%d" or "%06d". "%%" is a percent sign. Throws UsageError.
  explicit NumberedNames(std::string_view pattern);
  std::string operator()(uint64_t number) const;

 private:
  std::string before_;
  std::string after_;
  size_t width_ = 0;
};

/// Archives of at most a given size, unless one sample is larger. Each gets its name once it is whole and
/// durable.
class SplitTars final : public TarOutput {
 public:
  SplitTars(NumberedNames names, uint64_t size_limit, Store& store, Observer& observer)
      : names_{std::move(names)}, size_limit_{size_limit}, store_{store}, observer_{observer} {}
  Output& room_for(uint64_t bytes) override;
  void finish() override;

 private:
  void open_next();
  void close();

  NumberedNames names_;
  uint64_t size_limit_;
  Store& store_;
  Observer& observer_;
  uint64_t count_ = 0;
  uint64_t size_ = 0;
  std::optional<UnfinishedFile> file_;
  std::optional<Output> output_;
};

}  // namespace sf

#include "archive/archive_reader.hpp"
#include "input.hpp"

namespace sf::fuzz {
namespace {

/// Takes every member, and stops an archive that unpacks to more than a fuzzer has time for.
class Discarding final : public MemberSink, public ContentSink {
 public:
  void add(Entry entry, const std::string& /*link_to*/, const Read& read) override {
    spend(KiB);
    size_ = entry.size;
    reached_ = 0;
    try {
      if (read && entry.is_file()) read(*this, entry);
    } catch (const Unreadable&) {
      return;
    }
  }
  char* room(uint64_t offset, size_t length) override {
    require(offset >= reached_ && offset + length <= size_);
    reached_ = offset + length;
    spend(length);
    bytes_.resize(length);
    return bytes_.data();
  }
  void restart() override { reached_ = 0; }
  bool wants(const std::string& /*name*/) override { return true; }
  void fail(std::string_view /*name*/, const std::exception_ptr& /*error*/) override { spend(KiB); }
  void note(std::string_view /*message*/) override {}
  void hold_until_end() override {}

 private:
  void spend(uint64_t bytes) {
    spent_ += bytes;
    if (spent_ > 4 * MiB) throw Error{"is too large to fuzz"};
  }

  Buffer bytes_;
  uint64_t size_ = 0;
  uint64_t reached_ = 0;
  uint64_t spent_ = 0;
};

}  // namespace

void take(std::string_view input) {
  const File file = file_of(input);
  Discarding sink;
  archive_source(concat("/proc/self/fd/", file.descriptor()), input.size() % 2 == 0 ? "" : "CP932")
      .read(sink);
}

}  // namespace sf::fuzz

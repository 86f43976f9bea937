#include "pack/streamed_pack.hpp"

#include <unistd.h>

#include <condition_variable>
#include <thread>

#include "commit/tags.hpp"

namespace sf {
namespace {

constexpr size_t batch_size = MiB;

/// Keeps the first path that could not be stored.
class FirstComplaint final : public Observer {
 public:
  void skipped(std::string_view path, std::string_view cause) override {
    const std::lock_guard lock{mutex_};
    if (text_.empty()) text_ = concat(path, ": ", cause);
  }
  void damaged(std::string_view path, std::string_view cause) override { skipped(path, cause); }
  const std::string& text() const { return text_; }

 private:
  std::mutex mutex_;
  std::string text_;
};

void add_members(std::string_view batch, MemberSink& sink) {
  const Attributes owner{.uid = ::geteuid(), .gid = ::getegid()};
  for (Decoder files{batch}; !files.done();) {
    Entry entry{.attributes = owner};
    std::string_view content;
    files(entry.path, entry.attributes.mode, entry.mtime, content);
    entry.size = content.size();
    sink.add(std::move(entry), "", [&](ContentSink& into, const Entry&) {
      for (size_t at = 0; at < content.size(); at += batch_size) {
        const std::string_view piece = content.substr(at, batch_size);
        piece.copy(into.room(at, piece.size()), piece.size());
      }
    });
  }
}

}  // namespace

struct StreamedPack::Shared {
  enum class Input : uint8_t { open, finished, abandoned };

  void stop_if_abandoned() const {
    if (input == Input::abandoned) throw Error{"the pack was abandoned"};
  }

  /// Feeds the pack until the input ends.
  void feed(MemberSink& sink) {
    for (std::string batch;; batch.clear()) {
      std::unique_lock lock{mutex};
      changed.wait(lock, [&] { return waiting.size() >= batch_size || input != Input::open; });
      stop_if_abandoned();
      if (waiting.empty()) return;
      batch.swap(waiting);
      lock.unlock();
      changed.notify_all();
      add_members(batch, sink);
    }
  }

  void run(PackRequest request) {
    PackReport report;
    std::exception_ptr error;
    try {
      FirstComplaint complaint;
      request.archives = {{[this](MemberSink& sink) { feed(sink); }}};
      request.before_commit = [this] {
        const std::lock_guard lock{mutex};
        stop_if_abandoned();
      };
      report = pack(*store, request, complaint);
      if (report.failed > 0)
        throw Error{complaint.text(), "; ", counted(report.failed, "file"), " not stored",
                    request.tag.empty() ? "" : ", and the tag is not set"};
    } catch (...) {
      error = std::current_exception();
    }
    store.reset();
    const std::lock_guard lock{mutex};
    txn = report.txn;
    failure = error;
    has_ended = true;
    changed.notify_all();
  }

  std::unique_ptr<Store> store;
  std::mutex mutex;
  std::condition_variable changed;
  std::string waiting;
  Input input = Input::open;
  bool has_ended = false;
  std::exception_ptr failure;
  TxnId txn;
};

StreamedPack::StreamedPack(const StoreAddress& address, PackRequest request)
    : shared_{std::make_shared<Shared>()} {
  check_request(request);
  shared_->store = std::make_unique<Store>(anchored(address), Store::IfAbsent::create);
  // What would fail the pack at once is said now, before the program has made its files.
  {
    const Writer trial{*shared_->store};
    if (!request.tag.empty())
      shared_->store->read(
          [&](Bundle& bundle) { check_tag_can_name(bundle, request.tag, {}, request.force); });
  }
  std::thread{[shared = shared_, request = std::move(request)] { shared->run(request); }}.detach();
}

StreamedPack::~StreamedPack() {
  std::unique_lock lock{shared_->mutex};
  shared_->input = Shared::Input::abandoned;
  shared_->changed.notify_all();
  // It may be waiting for another writer. Then it commits nothing, and clears up later.
  shared_->changed.wait_for(lock, std::chrono::seconds{1}, [&] { return shared_->has_ended; });
}

bool StreamedPack::add(std::string_view path, std::string_view content, uint32_t permissions,
                       std::optional<Timestamp> mtime) {
  if (!is_normal_path(path) && (path.ends_with('/') || EntryPath::parse(path).is_root()))
    throw PathError{"is the name of a directory"};
  const std::lock_guard lock{shared_->mutex};
  if (shared_->failure) std::rethrow_exception(shared_->failure);
  if (shared_->input != Shared::Input::open) throw UsageError{"the writer is closed"};
  Encoder{shared_->waiting}(path, S_IFREG | (permissions & 07777), mtime.value_or(Timestamp::now()), content);
  if (shared_->waiting.size() >= batch_size) shared_->changed.notify_all();
  return shared_->waiting.size() < 4 * batch_size;
}

bool StreamedPack::wait_for_room(std::chrono::milliseconds time) {
  std::unique_lock lock{shared_->mutex};
  const bool has_room = shared_->changed.wait_for(
      lock, time, [&] { return shared_->waiting.size() < batch_size || shared_->has_ended; });
  if (shared_->failure) std::rethrow_exception(shared_->failure);
  return has_room;
}

bool StreamedPack::finish(std::chrono::milliseconds time) {
  std::unique_lock lock{shared_->mutex};
  shared_->input = Shared::Input::finished;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, time, [&] { return shared_->has_ended; });
  if (shared_->failure) std::rethrow_exception(shared_->failure);
  return shared_->has_ended;
}

TxnId StreamedPack::txn() const {
  const std::lock_guard lock{shared_->mutex};
  return shared_->txn;
}

}  // namespace sf

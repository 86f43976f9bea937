#include "pages/committed_pages.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include "pages/database_locks.hpp"

namespace sf {
namespace {

/// Enough for a commit that runs. After that, a reader goes past it.
constexpr std::chrono::milliseconds wait_for_writer{60};
/// Longer than a tick of the clock that file times come from, so that any later write changes them.
constexpr std::chrono::milliseconds stillness{30};

std::atomic<bool> has_other_sqlite = false;

bool is_locked_by_anyone(const File& file) noexcept {
  try {
    return database_locks::pages.holder(file).has_value();
  } catch (const IoError&) {
    return false;
  }
}

void close_when_unlocked(File file) {
  static auto& mutex = *new std::mutex;
  static auto& waiting = *new std::vector<File>;
  // A fork may have left the mutex locked.
  const std::unique_lock lock{mutex, std::try_to_lock};
  if (!lock) return;
  waiting.push_back(std::move(file));
  std::erase_if(waiting, std::not_fn(is_locked_by_anyone));
}

}  // namespace

void CommittedPages::spare_other_sqlite() {
  has_other_sqlite = true;
}

CommittedPages::~CommittedPages() {
  // A child of fork() may have the descriptor too, and would keep the locks.
  release();
  if (has_other_sqlite) close_when_unlocked(std::move(file_));
}

CommittedPages::CommittedPages(File file, IsWriterStuck is_writer_stuck)
    : file_{std::move(file)},
      journal_path_{journal_path(file_.name())},
      is_writer_stuck_{std::move(is_writer_stuck)} {}

bool CommittedPages::hold(const Patience& patience) {
  try {
    Outcome outcome = try_to_hold(true);
    if (outcome != Outcome::blocked) {
      *is_writer_stuck_ = false;
      return outcome == Outcome::held;
    }
    const auto deadline = std::chrono::steady_clock::now() + wait_for_writer;
    while (outcome == Outcome::blocked && !*is_writer_stuck_) {
      has_been_still();
      std::this_thread::sleep_for(std::chrono::microseconds{250});
      outcome = try_to_hold(true);
      if (outcome == Outcome::blocked && std::chrono::steady_clock::now() > deadline)
        *is_writer_stuck_ = true;
    }
    wait_until(
        [&] {
          if (outcome == Outcome::blocked) outcome = try_to_hold(false);
          if (outcome == Outcome::blocked) outcome = try_to_pass_writer();
          return outcome != Outcome::blocked;
        },
        {std::max(patience.seconds, 1.0), patience.observer},
        [&] {
          const auto holder = database_locks::pages.holder(file_, LockRange::Mode::shared);
          return concat(file_.name(), ": another program is changing it",
                        holder ? describe_holder(holder->process) : "");
        });
    return outcome == Outcome::held;
  } catch (const IoError& error) {
    release();
    // NFS says this of a file that another machine has replaced.
    if (error.code == ESTALE) return false;
    throw;
  }
}

CommittedPages::Outcome CommittedPages::try_to_hold(bool lets_writer_go_first) {
  if (lets_writer_go_first && database_locks::pending.holder(file_, LockRange::Mode::shared))
    return Outcome::blocked;
  if (!database_locks::pages.try_lock(file_, LockRange::Mode::shared)) return Outcome::blocked;
  return look() ? Outcome::held : Outcome::replaced;
}

CommittedPages::Outcome CommittedPages::try_to_pass_writer() {
  // In this order, so that a writer that has not promised yet will find the pin.
  if (!database_locks::pin.try_lock(file_, LockRange::Mode::shared)) return Outcome::blocked;
  const bool has_promised = database_locks::promise.holder(file_).has_value();
  if (has_promised || has_been_still()) {
    is_watching_ = !has_promised;
    if (!look()) return Outcome::replaced;
    // The writer may have finished between the look at the header and that at the journal.
    if (!header_.is_torn()) return Outcome::held;
  }
  release();
  return Outcome::blocked;
}

bool CommittedPages::has_been_still() {
  const auto now = std::chrono::steady_clock::now();
  const Timestamp changed = Timestamp::from(file_.status().st_mtim);
  if (std::exchange(last_change_, changed) != changed) still_since_ = now;
  return now - still_since_ >= stillness;
}

bool CommittedPages::read_journal(const std::string& path) {
  const std::optional<struct stat> status = status_if_exists(path);
  if (status && journal_ && journal_->is_still(*status)) return true;
  std::optional<File> file =
      status && S_ISREG(status->st_mode) ? File::open_if_exists(path, O_RDONLY) : std::nullopt;
  journal_ = file ? Journal::read_from(std::move(*file)) : std::nullopt;
  return status.has_value();
}

bool CommittedPages::look() {
  // The journal first: if the path still names this file afterwards, it was this file's.
  has_journal_file_ = read_journal(journal_path_);
  header_ = DatabaseHeader::of(file_);
  if (!journal_ && header_.is_torn()) read_journal(spare_journal_path(file_.name()));
  const std::optional<struct stat> named = status_if_exists(file_.name());
  const struct stat own = file_.status();
  is_removed_ = !named;
  if (named && FileIdentity::of(*named) != FileIdentity::of(own)) {
    release();
    return false;
  }
  if (is_removed_) journal_.reset();
  size_ = journal_ ? journal_->database_size() : own.st_size;
  if (std::string first_page(journal_ ? journal_->page_size() : 0, '\0');
      journal_ && journal_->read(0, first_page.data()))
    first_page.copy(header_.bytes.data(), header_.bytes.size());
  if (mapping_ &&
      (mapping_->has_failed() || (!mapping_->bytes().empty() && mapping_->bytes().size() < size_)))
    mapping_.reset();
  return true;
}

void CommittedPages::release() {
  database_locks::all.unlock(file_);
  is_watching_ = false;
}

void CommittedPages::read(uint64_t offset, char* into, size_t length) const {
  const size_t page_size = header_.page_size();
  const size_t step = journal_ ? page_size : length;
  if (journal_ && journal_->page_size() != page_size)
    throw Error{journal_path_, ": is the journal of another database"};
  for (size_t done = 0; done < length; done += step) {
    if (journal_ && journal_->read((offset + done) / page_size, into + done)) continue;
    // SQLite leaves out pages that it has freed at once, so a draft can have gaps beyond the file's end.
    const size_t wanted = std::min<uint64_t>(step, size_ - std::min(size_, offset + done));
    if (file_.read_at(offset + done, into + done, wanted) != wanted) report_cut();
    std::fill_n(into + done + wanted, step - wanted, '\0');
  }
  if (offset == 0)
    DatabaseHeader::no_mark.copy(into + DatabaseHeader::torn_mark_offset, DatabaseHeader::no_mark.size());
  if (is_watching_ && Timestamp::from(file_.status().st_mtim) != last_change_)
    throw Error{file_.name(), ": another program changed it while it was being read; run this again"};
}

const char* CommittedPages::map(uint64_t offset, size_t length) {
  // SQLite may look this far past a page, and so its own file layer never maps the last one either.
  constexpr size_t overread = 256;
  if (journal_ || is_watching_ || offset + length + overread > size_) return nullptr;
  // With room to grow, since a new mapping starts with its page faults.
  if (!mapping_) mapping_ = std::make_unique<Mapping>(file_, 2 * size_);
  return mapping_->bytes().empty() ? nullptr : mapping_->bytes().data() + offset;
}

void CommittedPages::report_cut() const {
  throw Error{file_.name(), ": was cut short, or its disk failed, while it was being read"};
}

}  // namespace sf

#include "pages/page_writer.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <ranges>
#include <thread>

#include "io/volume.hpp"
#include "pages/database_locks.hpp"

namespace sf {
namespace {

constexpr size_t draft_memory = 8 * MiB;

}  // namespace

PageWriter::PageWriter(Disk& disk, const CommittedPages& committed, const Patience& patience)
    : disk_{disk},
      committed_{committed},
      file_{committed.file()},
      patience_{patience},
      page_size_{committed.header().page_size()},
      draft_{disk, page_size_, committed.size(), draft_memory,
             [this]() -> const File& { return copy_file(); }} {}

const File& PageWriter::copy_file() {
  if (!copy_) {
    remove_abandoned(unfinished_database_prefix(file_.name()));
    copy_.emplace(disk_, unfinished_database_prefix(file_.name()),
                  Access::of(file_.name()).value_or(Access{}));
  }
  return copy_->file();
}

void PageWriter::prepare() {
  draft_.finish_spill();
  // In place, a page is written twice. So a copy costs little more than a change of this size.
  const uint64_t touched =
      draft_.changed_bytes() + committed_.size() - std::min(committed_.size(), draft_.size());
  if (touched <= std::max<uint64_t>(draft_memory, committed_.size() / 4) || !try_to_make_copy())
    prepare_in_place();
}

bool PageWriter::try_to_make_copy() {
  if (lacks_room_for_copy_ || is_rename_refused_) return false;
  if (is_copy_whole_) return true;
  struct statvfs room{};
  // Trying would fill the disk, and leave none for the journal either.
  lacks_room_for_copy_ =
      ::fstatvfs(file_.descriptor(), &room) == 0 && room.f_blocks > 0 &&
      room.f_bavail * room.f_frsize + (copy_ ? copy_->file().status().st_blocks * 512 : 0) < draft_.size();
  if (lacks_room_for_copy_) return false;
  try {
    draft_.complete(
        [&](uint64_t offset, char* into, size_t length) { committed_.read(offset, into, length); });
    disk_.sync(copy_file());
    is_copy_whole_ = true;
  } catch (const IoError& error) {
    if (!error.is_out_of_space()) throw;
    lacks_room_for_copy_ = true;
  }
  return is_copy_whole_;
}

void PageWriter::prepare_in_place() {
  const uint64_t old_pages = committed_.size() / page_size_;
  std::vector<uint64_t> saved = draft_.changed_pages();
  saved.erase(std::ranges::lower_bound(saved, old_pages), saved.end());
  // A reader that goes past this writer needs the pages that are cut off too.
  for (uint64_t page = draft_.size() / page_size_; page < old_pages; ++page) saved.push_back(page);
  journal_.emplace(disk_, file_, page_size_, saved);
  const auto old_size = static_cast<off_t>(committed_.size());
  const off_t growth = static_cast<off_t>(draft_.size()) - old_size;
  if (growth > 0 && ::fallocate(file_.descriptor(), FALLOC_FL_KEEP_SIZE, old_size, growth) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    throw IoError{"write", file_.name(), errno};
}

std::optional<File> PageWriter::commit() {
  if (!journal_ && try_to_install_copy()) return copy_->keep(file_.name());
  if (!journal_) prepare_in_place();
  // Where there are no links, a torn file is still noticed.
  const std::string spare = spare_journal_path(file_.name());
  if (::link(journal_path(file_.name()).c_str(), spare.c_str()) != 0 && errno == EEXIST) {
    disk_.remove(spare);
    [[maybe_unused]] const int best_effort = ::link(journal_path(file_.name()).c_str(), spare.c_str());
  }
  journal_->bring_into_force();
  return write_out();
}

std::optional<File> PageWriter::play_journal_back() {
  std::string page(page_size_, '\0');
  std::vector<uint64_t> pages;
  pages.append_range(std::views::keys(committed_.journal().value().pages()));
  std::ranges::sort(pages);
  for (const uint64_t index : pages) {
    committed_.read(index * page_size_, page.data(), page.size());
    draft_.write(index, page);
  }
  return write_out();
}

// A journal is in force here. It fits the copy as well as the old file, so it can outlast the rename.
std::optional<File> PageWriter::write_out() {
  const bool is_alone = shut_readers_out_soon();
  if (!is_alone && try_to_make_copy() && try_to_install_copy()) {
    remove_journal();
    return copy_->keep(file_.name());
  }
  if (!is_alone) wait_for_readers();
  overwrite();
  database_locks::pending.unlock(file_);
  database_locks::pages_with_promise.unlock(file_);
  disk_.sync(file_);
  remove_journal();
  return std::nullopt;
}

void PageWriter::wait_for_readers() {
  const auto obstacle = [&] {
    const auto holder = database_locks::pages.holder(file_);
    return concat(file_.name(), ": a reader holds it", holder ? describe_holder(holder->process) : "",
                  ", and no copy can take its place");
  };
  // Where room is all that is lacking, the caller may be able to make some.
  constexpr double seconds_before_asking_for_room = 0.5;
  try {
    wait_until([&] { return shut_readers_out_soon(); },
               lacks_room_for_copy_ ? Patience{std::min(patience_.seconds, seconds_before_asking_for_room)}
                                    : patience_,
               obstacle);
  } catch (const BusyError&) {
    if (lacks_room_for_copy_) throw IoError{"write", obstacle(), ENOSPC};
    throw;
  }
}

bool PageWriter::try_to_shut_readers_out() {
  if (database_locks::pin.holder(file_) ||
      !database_locks::pages_with_promise.try_lock(file_, LockRange::Mode::exclusive))
    return false;
  // The mark comes before the last look at the pin, so a reader that pins later finds the mark.
  const bool was_torn = DatabaseHeader::of(file_).is_torn();
  disk_.write(file_, DatabaseHeader::torn_mark_offset, DatabaseHeader::torn_mark);
  if (!database_locks::pin.holder(file_)) return true;
  if (!was_torn) disk_.write(file_, DatabaseHeader::torn_mark_offset, DatabaseHeader::no_mark);
  database_locks::pages_with_promise.unlock(file_);
  return false;
}

// It waits about as long as a copy would take.
bool PageWriter::shut_readers_out_soon() {
  const double seconds = std::clamp(static_cast<double>(committed_.size()) / GiB, 0.05, 1.0);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>{seconds};
  do {
    database_locks::pending.try_lock(file_, LockRange::Mode::exclusive);
    if (try_to_shut_readers_out()) return true;
    std::this_thread::sleep_for(std::chrono::microseconds{250});
  } while (std::chrono::steady_clock::now() < deadline);
  database_locks::pending.unlock(file_);
  return false;
}

void PageWriter::overwrite() {
  draft_.visit_runs(1, [&](uint64_t offset, std::string_view bytes) { disk_.write(file_, offset, bytes); });
  if (file_.size() != draft_.size()) file_.truncate(draft_.size());
  // The first page comes last, since it takes the mark away.
  std::string first_page(page_size_, '\0');
  if (!draft_.read(0, first_page.data())) committed_.read(0, first_page.data(), first_page.size());
  disk_.write(file_, 0, first_page);
}

bool PageWriter::try_to_install_copy() {
  // No other writer may come to the new file before the old one's journal is gone.
  database_locks::writer.try_lock(copy_file());
  database_locks::reserved.try_lock(copy_file(), LockRange::Mode::exclusive);
  keep_for_other_machines();
  try {
    disk_.rename(copy_file().name(), file_.name());
  } catch (const IoError& error) {
    // Somebody else's file in a sticky directory, or a file that is mounted by itself.
    if (error.code != EPERM && error.code != EACCES && error.code != EBUSY) throw;
    is_rename_refused_ = true;
    return false;
  }
  disk_.sync_directory(directory_of(file_.name()));
  return true;
}

// NFS takes a file without a name from those who have it open. The name goes once nobody locks the file.
void PageWriter::keep_for_other_machines() const {
  if (VolumeTraits::of(file_).is_local ||
      !(database_locks::pages.holder(file_) || database_locks::pin.holder(file_)))
    return;
  [[maybe_unused]] const int best_effort =
      ::link(file_.name().c_str(), (unfinished_database_prefix(file_.name()) + unfinished_name()).c_str());
}

void PageWriter::remove_journal() {
  ::unlink(spare_journal_path(file_.name()).c_str());
  disk_.remove(journal_path(file_.name()));
  // Otherwise a power cut could bring it back, and undo this commit.
  disk_.sync_directory(directory_of(file_.name()));
}

}  // namespace sf

#include "pages/shared_file.hpp"

#include <unistd.h>

#include "pages/database_locks.hpp"

namespace sf {

SharedFile::PrivateDraft::PrivateDraft(uint32_t page_size, uint64_t size)
    : draft{Disk::real(), page_size, size, 32 * MiB,
            [this]() -> const File& { return spill_file ? spill_file : spill_file = File::temporary(); }} {}

SharedFile::SharedFile(std::string path, Options options)
    : path_{std::move(path)}, options_{std::move(options)} {
  open(O_RDONLY);
}

void SharedFile::open(int flags) {
  // O_NONBLOCK keeps a FIFO under this name from hanging the reader.
  File file = File::open(path_, flags | O_NONBLOCK);
  committed_.emplace(std::move(file), options_.is_writer_stuck);
  is_open_for_writing_ = flags == O_RDWR;
}

bool SharedFile::can_write() const {
  return private_ || ::faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) == 0 || errno == ENOENT;
}

bool SharedFile::begin_reading() {
  bool is_another_file = false;
  while (!private_ && !committed_->hold(options_.patience)) {
    open(O_RDONLY);
    is_another_file = true;
  }
  is_in_scope_ = true;
  return is_another_file;
}

bool SharedFile::begin_writing(std::optional<double> seconds) {
  if (private_) return begin_reading();
  bool is_another_file = false;
  const auto obstacle = [&] {
    auto holder = database_locks::writer.holder(committed_->file());
    if (!holder) holder = database_locks::reserved.holder(committed_->file());
    return concat(path_, ": another writer holds the bundle", holder ? describe_holder(holder->process) : "");
  };
  try {
    wait_until([&] { return try_to_become_writer(is_another_file); },
               seconds ? Patience{*seconds} : options_.patience, obstacle);
  } catch (...) {
    committed_->release();
    throw;
  }
  is_in_scope_ = true;
  return is_another_file;
}

bool SharedFile::try_to_become_writer(bool& is_another_file) {
  for (;;) {
    if (!status_if_exists(path_))
      throw BundleIsGone{path_, ": has been removed; sfcheck --rebuild makes it anew"};
    if (!is_open_for_writing_) {
      const FileIdentity known = FileIdentity::of(committed_->file().status());
      open(O_RDWR);
      is_another_file |= FileIdentity::of(committed_->file().status()) != known;
    }
    const File& file = committed_->file();
    // The shared lock keeps other SQLites from changing the file before this one has reserved it.
    if (!database_locks::writer.try_lock(file) ||
        !database_locks::pages.try_lock(file, LockRange::Mode::shared) ||
        database_locks::reserved.holder(file))
      break;
    if (!committed_->look()) {
      is_open_for_writing_ = false;
    } else if (committed_->journal()) {
      recover();
      is_another_file = true;
    } else if (database_locks::reserved.try_lock(file, LockRange::Mode::exclusive)) {
      if (committed_->has_journal_file()) options_.disk->remove(journal_path(path_));
      return true;
    } else {
      break;
    }
  }
  committed_->release();
  return false;
}

void SharedFile::recover() {
  if (!is_page_size(header().page_size()))
    throw DamageError{path_, ": the bundle is damaged; sfcheck --rebuild makes it anew"};
  std::optional<File> copy = PageWriter{*options_.disk, *committed_, options_.patience}.play_journal_back();
  if (copy) committed_.emplace(std::move(*copy), options_.is_writer_stuck);
  committed_->release();
}

Draft& SharedFile::draft() {
  if (private_ && !private_uncommitted_)
    private_uncommitted_ = std::make_unique<PrivateDraft>(header().page_size(), size());
  if (private_) return private_uncommitted_->draft;
  if (!writer_) writer_.emplace(*options_.disk, *committed_, options_.patience);
  return writer_->draft();
}

void SharedFile::prepare() {
  if (writer_) writer_->prepare();
}

void SharedFile::commit() {
  if (const std::unique_ptr<PrivateDraft> changes = std::move(private_uncommitted_)) {
    changes->draft.visit_runs(0,
                              [&, page_size = header().page_size()](uint64_t offset, std::string_view run) {
                                for (size_t at = 0; at < run.size(); at += page_size)
                                  private_->draft.write((offset + at) / page_size, run.substr(at, page_size));
                              });
    private_->draft.truncate(changes->draft.size());
  }
  std::optional<File> copy = writer_ ? writer_->commit() : std::nullopt;
  writer_.reset();
  if (copy) committed_.emplace(std::move(*copy), options_.is_writer_stuck);
  end();
}

void SharedFile::end() {
  writer_.reset();
  private_uncommitted_.reset();
  if (std::exchange(is_in_scope_, false) && !private_) committed_->release();
}

void SharedFile::make_private() {
  private_ = std::make_unique<PrivateDraft>(header().page_size(), size());
}

void SharedFile::copy_to(const File& file) {
  const size_t page_size = header().page_size();
  Buffer run;
  for (uint64_t offset = 0; offset < size(); offset += run.size()) {
    run.resize(std::min<uint64_t>(size() - offset, MiB));
    for (size_t at = 0; at + page_size <= run.size(); at += page_size)
      read(offset + at, run.data() + at, page_size);
    options_.disk->write(file, offset, run.view());
  }
}

uint64_t SharedFile::size() const {
  if (private_) return (private_uncommitted_ ? private_uncommitted_ : private_)->draft.size();
  return writer_ ? writer_->size() : committed_->size();
}

void SharedFile::read(uint64_t offset, char* into, size_t length) {
  const std::string_view known = header().view();
  if (!private_ && offset + length <= known.size()) return void(known.copy(into, length, offset));
  const size_t page_size = header().page_size();
  if (length == page_size && offset % page_size == 0) return read_page(offset / page_size, into);
  // From release 3.45 on, SQLite reads just the parts of pages that hold a long value.
  Buffer page;
  page.resize(page_size);
  for (size_t done = 0; done < length;) {
    read_page((offset + done) / page_size, page.data());
    done += page.view().copy(into + done, length - done, (offset + done) % page_size);
  }
}

void SharedFile::read_page(uint64_t page, char* into) {
  if (writer_ && writer_->draft().read(page, into)) return;
  for (auto* layer : {private_uncommitted_.get(), private_.get()}) {
    if (layer != nullptr && layer->draft.read(page, into)) return;
  }
  committed_->read(page * header().page_size(), into, header().page_size());
}

void SharedFile::write(uint64_t offset, std::string_view page) {
  if (page.size() != header().page_size() || offset % page.size() != 0) throw IoError{"write", path_, EINVAL};
  draft().write(offset / page.size(), page);
}

}  // namespace sf

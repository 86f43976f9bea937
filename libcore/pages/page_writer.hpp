#pragma once

#include "io/unfinished.hpp"
#include "pages/committed_pages.hpp"
#include "pages/draft.hpp"

namespace sf {

inline std::string unfinished_database_prefix(const std::string& database) {
  return database + "-unfinished-";
}

/// Takes one transaction's pages into a database file, without waiting long for a reader.
///
/// A small change is written in place, behind a journal. If it is large, or readers do not leave, a changed
/// copy takes the file's name, and those readers keep the old one.
class PageWriter {
 public:
  /// The caller holds the writer's lock on the file of `committed`.
  PageWriter(Disk& disk, const CommittedPages& committed, const Patience& patience);
  PageWriter(const PageWriter&) = delete;

  Draft& draft() { return draft_; }
  uint64_t size() const { return draft_.size(); }
  /// Does what takes time or room, and changes nothing yet.
  void prepare();
  /// Makes the draft durable and visible. Returns the new file, still locked, if there is one.
  std::optional<File> commit();
  /// Instead of the above: undoes the change of a dead writer, whose journal is in force.
  std::optional<File> play_journal_back();

 private:
  const File& copy_file();
  /// These two return false if there is no room or no right for a copy.
  bool try_to_make_copy();
  bool try_to_install_copy();
  void keep_for_other_machines() const;
  void prepare_in_place();
  std::optional<File> write_out();
  void wait_for_readers();
  bool try_to_shut_readers_out();
  bool shut_readers_out_soon();
  void overwrite();
  void remove_journal();

  Disk& disk_;
  const CommittedPages& committed_;
  const File& file_;
  Patience patience_;
  uint32_t page_size_;
  std::optional<UnfinishedFile> copy_;
  bool is_copy_whole_ = false;
  bool lacks_room_for_copy_ = false;
  bool is_rename_refused_ = false;
  Draft draft_;
  std::optional<JournalWriter> journal_;
};

}  // namespace sf

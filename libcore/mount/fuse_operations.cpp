#include "mount/fuse_operations.hpp"

#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <climits>

#include "base/posix_acl.hpp"
#include "io/metadata.hpp"
#include "mount/directory_listing.hpp"

namespace sf {
namespace {

/// What a request does to the room on the spool's disk.
enum class Room : uint8_t { takes, frees };

template <class Serve>
void serve_with_room(FuseContext& context, Room room, Serve& serve) {
  try {
    return serve(context);
  } catch (const Error& error) {
    if (context.editor == nullptr || !is_out_of_space(error)) throw;
  }
  context.editor->make_room(room == Room::frees);
  serve(context);
}

/// `serve` replies unless it throws. No exception passes into libfuse.
template <class Serve>
void answer(fuse_req_t request, Serve serve, Room room = Room::takes) noexcept {
  auto& context = *static_cast<FuseContext*>(fuse_req_userdata(request));
  try {
    serve_with_room(context, room, serve);
    // Only a merge gives the room back, and the reserve with it.
    if (room == Room::frees && context.editor->is_short_of_room()) context.merge_soon();
  } catch (const Refusal& refusal) {
    fuse_reply_err(request, refusal.code);
  } catch (const std::exception& error) {
    const auto* io = dynamic_cast<const IoError*>(&error);
    const auto* database = dynamic_cast<const DatabaseError*>(&error);
    context.observer.note(error.what());
    const bool is_passed_on =
        io != nullptr && (io->is_out_of_space() || io->code == EFBIG || io->code == EMFILE);
    fuse_reply_err(request, is_passed_on ? io->code : database != nullptr && database->full ? ENOSPC : EIO);
  }
}

/// For a request whose only answer is success.
template <class Serve>
void confirm(fuse_req_t request, Serve serve, Room room = Room::takes) noexcept {
  answer(
      request,
      [&](FuseContext& context) {
        serve(*context.editor);
        fuse_reply_err(request, 0);
      },
      room);
}

struct stat status_of(const Node& node) {
  struct stat status = status_of(node.entry);
  status.st_ino = node.entry.id.value;
  status.st_nlink = node.entry.is_directory() && node.names > 0 ? node.directory_links : node.names;
  status.st_ctim = node.ctime.to_timespec();
  status.st_blksize = 128 * KiB;
  return status;
}

fuse_entry_param entry_of(const FuseContext& context, const Node& node) {
  return {.ino = node.handle.value,
          .attr = status_of(node),
          .attr_timeout = context.timeout,
          .entry_timeout = context.timeout};
}

void reply_node(fuse_req_t request, const FuseContext& context, const Node& node) {
  const fuse_entry_param entry = entry_of(context, node);
  fuse_reply_entry(request, &entry);
}

void reply_status(fuse_req_t request, const FuseContext& context, const Node& node) {
  const struct stat status = status_of(node);
  fuse_reply_attr(request, &status, context.timeout);
}

void reply_bytes(fuse_req_t request, std::string_view bytes, size_t room) {
  if (room != 0 && room < bytes.size()) throw Refusal{ERANGE};
  room == 0 ? fuse_reply_xattr(request, bytes.size()) : fuse_reply_buf(request, bytes.data(), bytes.size());
}

bool writes(const fuse_file_info* file) {
  return (file->flags & O_ACCMODE) != O_RDONLY;
}

void on_init(void* data, fuse_conn_info* connection) {
  auto& context = *static_cast<FuseContext*>(data);
  context.opens_for_free = context.editor == nullptr && (connection->capable & FUSE_CAP_NO_OPEN_SUPPORT) != 0;
  // A default list overrules the umask, so that is applied here.
  connection->want |= connection->capable & (FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_DONT_MASK |
                                             (context.has_access_lists ? FUSE_CAP_POSIX_ACL : 0));
  // The kernel then sends O_TRUNC and the clearing of set-id bits as changes of attributes. Content never
  // changes under a handle.
  connection->want &=
      ~(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV | FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ);
  context.on_ready();
}

void on_lookup(fuse_req_t request, fuse_ino_t parent, const char* name) {
  answer(request, [&](FuseContext& context) {
    const std::optional<Node> node = context.tree.look_up({parent}, name);
    if (!node && std::strlen(name) > NAME_MAX) throw Refusal{ENAMETOOLONG};
    const fuse_entry_param entry =
        node ? entry_of(context, *node) : fuse_entry_param{.entry_timeout = context.timeout};
    fuse_reply_entry(request, &entry);
  });
}

void on_getattr(fuse_req_t request, fuse_ino_t handle, fuse_file_info* /*file*/) {
  answer(request, [&](FuseContext& context) { reply_status(request, context, context.tree.node({handle})); });
}

void on_readlink(fuse_req_t request, fuse_ino_t handle) {
  answer(request, [&](FuseContext& context) {
    fuse_reply_readlink(request, std::string{context.tree.node({handle}).entry.target()}.c_str());
  });
}

void on_open(fuse_req_t request, fuse_ino_t handle, fuse_file_info* file) {
  answer(request, [&](FuseContext& context) {
    // After this answer the kernel opens files without asking, so one that it has cached costs no request.
    if (context.opens_for_free) throw Refusal{ENOSYS};
    if (context.editor != nullptr) context.editor->open({handle}, writes(file));
    file->fh = writes(file) ? 1 : 0;
    file->keep_cache = 1;
    if (fuse_reply_open(request, file) != 0 && context.editor != nullptr)
      context.editor->release({handle}, file->fh != 0);
  });
}

void on_read(fuse_req_t request, fuse_ino_t handle, size_t length, off_t offset, fuse_file_info* /*file*/) {
  answer(request, [&](FuseContext& context) {
    thread_local Buffer buffer;
    const std::string_view bytes = context.tree.read({handle}, offset, length, buffer);
    fuse_reply_buf(request, bytes.data(), bytes.size());
  });
}

// libfuse keeps an integer for each open directory.
DirectoryListing* listing_of(const fuse_file_info* file) {
  return std::bit_cast<DirectoryListing*>(static_cast<uintptr_t>(file->fh));
}

void on_opendir(fuse_req_t request, fuse_ino_t handle, fuse_file_info* file) {
  answer(request, [&](FuseContext& context) {
    file->fh = reinterpret_cast<uintptr_t>(new DirectoryListing{context.tree, {handle}});
    if (fuse_reply_open(request, file) != 0) delete listing_of(file);
  });
}

void on_releasedir(fuse_req_t request, fuse_ino_t /*handle*/, fuse_file_info* file) {
  delete listing_of(file);
  fuse_reply_err(request, 0);
}

/// The answer to a readdir.
template <bool WithAttributes>
class DirectoryReply {
 public:
  DirectoryReply(fuse_req_t request, size_t room) : request_{request} { bytes_.resize(room); }

  /// Returns false if there is no room for it.
  bool add(const char* name, const fuse_entry_param& entry, uint64_t offset_after) {
    char* end = bytes_.data() + used_;
    const size_t room = bytes_.size() - used_;
    const auto next = static_cast<off_t>(offset_after);
    const size_t size = WithAttributes ? fuse_add_direntry_plus(request_, end, room, name, &entry, next)
                                       : fuse_add_direntry(request_, end, room, name, &entry.attr, next);
    used_ += size <= room ? size : 0;
    return size <= room;
  }
  bool empty() const { return used_ == 0; }
  void send() { fuse_reply_buf(request_, bytes_.data(), used_); }

 private:
  fuse_req_t request_;
  Buffer bytes_;
  size_t used_ = 0;
};

fuse_entry_param bare_entry(NodeId id, uint32_t mode) {
  fuse_entry_param entry{.attr = {.st_ino = id.value}};
  entry.attr.st_mode = mode;
  return entry;
}

template <bool WithAttributes>
void on_readdir(fuse_req_t request, fuse_ino_t handle, size_t room, off_t start, fuse_file_info* file) {
  answer(request, [&](FuseContext& context) {
    // The kernel asks for attributes at the start, and later only if they were used. A short start spares
    // find the rest.
    constexpr size_t first_batch = 6;
    constexpr size_t least_size_with_attributes = 160;
    // The kernel fails a whole listing for a longer name.
    constexpr size_t longest_name = 1024;
    const size_t most = !WithAttributes ? SIZE_MAX
                        : start == 0    ? first_batch
                                        : room / least_size_with_attributes + 1;
    DirectoryReply<WithAttributes> reply{request, room};
    if (start < 1) reply.add(".", bare_entry(Handle{handle}.id(), S_IFDIR), 1);
    if (start < 2) reply.add("..", bare_entry(context.tree.parent_of_directory({handle}), S_IFDIR), 2);
    auto offset = static_cast<uint64_t>(start);
    do {
      const DirectoryListing::Rest rest = listing_of(file)->from(offset);
      if (rest.children.empty()) break;
      // The listing's page may be older than a change that the kernel knows of, so attributes are read now.
      const std::vector<Node> nodes =
          WithAttributes ? context.tree.child_nodes({handle}, rest.after, most) : std::vector<Node>{};
      for (const Child& child : rest.children.first(std::min(most, rest.children.size()))) {
        offset = DirectoryListing::offset_after(child.name, child.id);
        if (child.name.size() > longest_name) {
          context.observer.note(concat("a name of ", child.name.size(),
                                       " bytes is left out of a listing: ", child.name.substr(0, 60), "..."));
          continue;
        }
        const auto node = std::ranges::lower_bound(
            nodes, child.name, {}, [](const Node& each) -> const std::string& { return each.entry.path; });
        const bool is_known = node != nodes.end() && node->entry.path == child.name;
        if (!reply.add(child.name.c_str(),
                       is_known ? entry_of(context, *node) : bare_entry(child.id, child.mode), offset))
          return reply.send();
      }
    } while (reply.empty());
    reply.send();
  });
}

void on_getxattr(fuse_req_t request, fuse_ino_t handle, const char* name, size_t room) {
  answer(request, [&](FuseContext& context) {
    const Xattrs xattrs = decode_xattrs(context.tree.node({handle}).entry.attributes.xattrs);
    const auto found = std::ranges::find(xattrs, name, &Xattrs::value_type::first);
    if (found == xattrs.end()) return void(fuse_reply_err(request, ENODATA));
    reply_bytes(request, found->second, room);
  });
}

void on_listxattr(fuse_req_t request, fuse_ino_t handle, size_t room) {
  answer(request, [&](FuseContext& context) {
    std::string names;
    for (const auto& [name, value] : decode_xattrs(context.tree.node({handle}).entry.attributes.xattrs))
      (names += name) += '\0';
    reply_bytes(request, names, room);
  });
}

void on_statfs(fuse_req_t request, fuse_ino_t /*handle*/) {
  answer(request, [&](FuseContext& context) {
    struct statvfs room{};
    room.f_bsize = room.f_frsize = 4096;
    if (context.editor != nullptr) ::fstatvfs(context.editor->spool_directory().descriptor(), &room);
    room.f_namemax = NAME_MAX;
    fuse_reply_statfs(request, &room);
  });
}

Entry new_entry(fuse_req_t request, mode_t mode) {
  const fuse_ctx* caller = fuse_req_ctx(request);
  return {.attributes = {.mode = mode, .uid = caller->uid, .gid = caller->gid}};
}

void on_mknod(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode, dev_t device) {
  answer(request, [&](FuseContext& context) {
    Entry entry = new_entry(request, mode);
    if (entry.is_device()) entry.set_device(major(device), minor(device));
    reply_node(request, context,
               context.editor->create({parent}, name, std::move(entry), fuse_req_ctx(request)->umask));
  });
}

void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode) {
  on_mknod(request, parent, name, S_IFDIR | (mode & 07777), 0);
}

void on_symlink(fuse_req_t request, const char* target, fuse_ino_t parent, const char* name) {
  answer(request, [&](FuseContext& context) {
    Entry entry = new_entry(request, S_IFLNK | 0777);
    entry.set_target(target);
    reply_node(request, context,
               context.editor->create({parent}, name, std::move(entry), fuse_req_ctx(request)->umask));
  });
}

void on_create(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode, fuse_file_info* file) {
  answer(request, [&](FuseContext& context) {
    const Node node = context.editor->create({parent}, name, new_entry(request, S_IFREG | (mode & 07777)),
                                             fuse_req_ctx(request)->umask, writes(file));
    const fuse_entry_param entry = entry_of(context, node);
    file->fh = writes(file) ? 1 : 0;
    file->keep_cache = 1;
    if (fuse_reply_create(request, &entry, file) != 0) context.editor->release(node.handle, file->fh != 0);
  });
}

void on_link(fuse_req_t request, fuse_ino_t handle, fuse_ino_t parent, const char* name) {
  answer(request, [&](FuseContext& context) {
    reply_node(request, context, context.editor->link({handle}, {parent}, name));
  });
}

template <bool IsDirectory>
void on_remove(fuse_req_t request, fuse_ino_t parent, const char* name) {
  confirm(
      request, [&](FileSystemEditor& editor) { editor.remove({parent}, name, IsDirectory); }, Room::frees);
}

void on_rename(fuse_req_t request, fuse_ino_t parent, const char* name, fuse_ino_t new_parent,
               const char* new_name, unsigned flags) {
  confirm(request, [&](FileSystemEditor& editor) {
    if ((flags & ~RENAME_NOREPLACE) != 0) throw Refusal{EINVAL};
    editor.rename({parent}, name, {new_parent}, new_name, flags == 0);
  });
}

void on_setattr(fuse_req_t request, fuse_ino_t handle, struct stat* status, int which,
                fuse_file_info* /*file*/) {
  const auto serve = [&](FuseContext& context) {
    AttributeChange change;
    if ((which & FUSE_SET_ATTR_MODE) != 0) change.permissions = status->st_mode;
    if ((which & FUSE_SET_ATTR_UID) != 0) change.uid = status->st_uid;
    if ((which & FUSE_SET_ATTR_GID) != 0) change.gid = status->st_gid;
    if ((which & FUSE_SET_ATTR_SIZE) != 0) change.size = status->st_size;
    if ((which & FUSE_SET_ATTR_MTIME) != 0) change.mtime = Timestamp::from(status->st_mtim);
    if ((which & FUSE_SET_ATTR_MTIME_NOW) != 0) change.mtime = Timestamp::now();
    reply_status(request, context, context.editor->change({handle}, change));
  };
  answer(request, serve,
         (which & FUSE_SET_ATTR_SIZE) != 0 && status->st_size == 0 ? Room::frees : Room::takes);
}

void on_write(fuse_req_t request, fuse_ino_t handle, const char* bytes, size_t length, off_t offset,
              fuse_file_info* /*file*/) {
  answer(request, [&](FuseContext& context) {
    context.editor->writable_file({handle})->write_at(offset, {bytes, length});
    fuse_reply_write(request, length);
  });
}

void on_fallocate(fuse_req_t request, fuse_ino_t handle, int mode, off_t offset, off_t length,
                  fuse_file_info* /*file*/) {
  confirm(request, [&](FileSystemEditor& editor) {
    if (::fallocate(editor.writable_file({handle})->descriptor(), mode, offset, length) != 0)
      throw Refusal{errno};
  });
}

void on_release(fuse_req_t request, fuse_ino_t handle, fuse_file_info* file) {
  answer(request, [&](FuseContext& context) {
    if (context.editor->release({handle}, file->fh != 0)) context.merge_soon();
    fuse_reply_err(request, 0);
  });
}

void on_fsync(fuse_req_t request, fuse_ino_t handle, int /*data_only*/, fuse_file_info* /*file*/) {
  confirm(request, [&](FileSystemEditor& editor) { editor.sync({handle}); });
}

void on_setxattr(fuse_req_t request, fuse_ino_t handle, const char* name, const char* value, size_t size,
                 int flags) {
  confirm(request, [&](FileSystemEditor& editor) {
    // A list of another kind would be stored and not enforced.
    const std::string_view key = name;
    if (key.starts_with("system.") && key != access_list_key && key != default_list_key)
      throw Refusal{EOPNOTSUPP};
    editor.change_xattrs({handle}, [&](Xattrs& xattrs) {
      const bool existed = std::erase_if(xattrs, [&](const auto& xattr) { return xattr.first == name; }) > 0;
      if ((flags & (existed ? XATTR_CREATE : XATTR_REPLACE)) != 0) throw Refusal{existed ? EEXIST : ENODATA};
      xattrs.emplace_back(name, std::string{value, size});
    });
  });
}

void on_removexattr(fuse_req_t request, fuse_ino_t handle, const char* name) {
  confirm(request, [&](FileSystemEditor& editor) {
    editor.change_xattrs({handle}, [&](Xattrs& xattrs) {
      if (std::erase_if(xattrs, [&](const auto& xattr) { return xattr.first == name; }) == 0)
        throw Refusal{ENODATA};
    });
  });
}

}  // namespace

fuse_lowlevel_ops fuse_operations(bool writable) {
  fuse_lowlevel_ops operations{};
  operations.init = on_init;
  operations.lookup = on_lookup;
  operations.getattr = on_getattr;
  operations.readlink = on_readlink;
  operations.open = on_open;
  operations.read = on_read;
  operations.opendir = on_opendir;
  operations.readdir = on_readdir<false>;
  operations.readdirplus = on_readdir<true>;
  operations.releasedir = on_releasedir;
  operations.getxattr = on_getxattr;
  operations.listxattr = on_listxattr;
  operations.statfs = on_statfs;
  if (!writable) return operations;
  operations.mknod = on_mknod;
  operations.mkdir = on_mkdir;
  operations.symlink = on_symlink;
  operations.create = on_create;
  operations.link = on_link;
  operations.unlink = on_remove<false>;
  operations.rmdir = on_remove<true>;
  operations.rename = on_rename;
  operations.setattr = on_setattr;
  operations.write = on_write;
  operations.fallocate = on_fallocate;
  operations.release = on_release;
  operations.fsync = operations.fsyncdir = on_fsync;
  operations.setxattr = on_setxattr;
  operations.removexattr = on_removexattr;
  return operations;
}

}  // namespace sf

//! What the user can do about a failure of the store, as the end of its message.

use std::{error::Error, io};

use rusqlite::ErrorCode;

const MAKE_ROOM: &str = "; free some space on that disk, and try again";
const MAKE_WRITABLE: &str = "; make it writable, or set PAPERCUP_HOME to a folder that is";

pub(super) fn for_file(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => MAKE_ROOM,
        io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => MAKE_WRITABLE,
        _ => "",
    }
}

pub(super) fn for_database(cause: &(dyn Error + 'static)) -> &'static str {
    match cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::DiskFull) => MAKE_ROOM,
        // This is all that SQLite says when it has no room for the index of its log.
        Some(ErrorCode::SystemIoFailure) => "; if that disk is full, free some space",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => MAKE_WRITABLE,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "; restore it from a backup, or move it away to start afresh"
        }
        _ => "",
    }
}

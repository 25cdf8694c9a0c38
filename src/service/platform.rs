//! What differs between Linux and macOS in running the service and its evaluator.

use rustix::process::{Resource, Rlimit, setrlimit};

/// Lowers the calling thread's priority, and that of the threads that it starts.
pub fn yield_to_others() {
    // Linux keeps a nice value for each thread.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(19);
    // SAFETY: it takes no pointer, and affects only the calling thread.
    #[cfg(target_os = "macos")]
    unsafe {
        libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_UTILITY, 0);
    }
}

/// glibc keeps freed memory for the process unless it is asked for it.
pub fn return_free_memory() {
    // SAFETY: it takes no pointer, and is thread-safe.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The memory that the process holds, where the system tells it.
#[cfg(not(target_os = "macos"))]
pub fn resident_bytes() -> Option<usize> {
    let pages = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse::<usize>().ok()?;
    Some(pages * rustix::param::page_size())
}

/// The memory that the process holds, as Activity Monitor counts it.
#[cfg(target_os = "macos")]
pub fn resident_bytes() -> Option<usize> {
    // SAFETY: `rusage_info_v0` is plain numbers, is what this flavour fills in, and outlives the call.
    let (status, usage) = unsafe {
        let mut usage: libc::rusage_info_v0 = std::mem::zeroed();
        (libc::proc_pid_rusage(libc::getpid(), libc::RUSAGE_INFO_V0, (&raw mut usage).cast()), usage)
    };
    (status == 0).then_some(usage.ri_phys_footprint as usize)
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Whether the disk that holds `path` has too little room to work in.
pub fn is_disk_full(path: &std::path::Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < 32 << 20)
}

/// Takes from this process the means to open a file or start another.
pub fn confine() -> std::io::Result<()> {
    let limit = |resource, most| setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    // For what is allocated too fast for the evaluator's own watch. macOS has no such limit.
    #[cfg(target_os = "linux")]
    limit(Resource::Data, 2 << 30)?;
    [Resource::Nofile, Resource::Nproc, Resource::Fsize, Resource::Core]
        .into_iter()
        .try_for_each(|none| limit(none, 0))?;
    Ok(())
}

/// In bytes.
pub fn peak_memory() -> u64 {
    // SAFETY: `rusage` is plain numbers, and the pointer is to one that outlives the call.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

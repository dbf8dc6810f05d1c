//! A Python worker process, which answers each frame within a time limit and never outlives us.

use std::io::{BufReader, ErrorKind};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::frames::{self, Failure};
use crate::Error;

/// The time that a worker gets to close its environments.
const FAREWELL: Duration = Duration::from_secs(1);
/// Imports can take long on a cluster's file system, whatever a step may take.
const LEAST_START: Duration = Duration::from_secs(60);

pub(super) struct Process {
    /// Its standard output is a pipe that we hold and never read. When that closes, however this
    /// process ends, a watchdog in the worker kills the worker's process group.
    child: Child,
    socket: BufReader<UnixStream>,
    timeout: Duration,
    /// Why it takes no more requests.
    broken: Option<Error>,
}

impl Process {
    /// Starts a worker, and returns its answer to `request`.
    pub fn open(request: &[u8], timeout: Duration) -> Result<(Self, Vec<u8>), Error> {
        let cannot =
            |cause| Error::Input(format!("cannot start `python3`, which must be on the PATH: {cause}"));
        let (ours, theirs) = UnixStream::pair().map_err(cannot)?;
        let mut command = Command::new("python3");
        // In a group of its own it does not get the terminal's Ctrl-C, so an iteration can end.
        command.args(["-u", "-c", include_str!("worker.py")]).process_group(0);
        for name in ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONHASHSEED"] {
            command.env(name, std::env::var_os(name).unwrap_or("1".into()));
        }
        let child = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).spawn().map_err(cannot)?;
        // It holds the worker's end of the socket, which would hide the worker's death.
        drop(command);
        let mut process = Self { child, socket: BufReader::new(ours), timeout, broken: None };
        process.allow(timeout.max(LEAST_START))?;
        let answer = process.ask(frames::OPEN, &[request])?;
        process.allow(timeout)?;
        Ok((process, answer))
    }

    fn allow(&mut self, timeout: Duration) -> Result<(), Error> {
        let socket = self.socket.get_ref();
        self.timeout = timeout;
        (socket.set_read_timeout(Some(timeout)).and(socket.set_write_timeout(Some(timeout))))
            .map_err(|cause| Error::Failed(format!("cannot set the Python worker's time limit: {cause}")))
    }

    pub fn ask(&mut self, kind: u8, parts: &[&[u8]]) -> Result<Vec<u8>, Error> {
        if let Some(error) = &self.broken {
            return Err(error.clone());
        }
        let cause = match frames::write(self.socket.get_ref(), kind, parts)
            .and_then(|()| frames::read(&mut self.socket))
        {
            Ok((frames::DONE, answer)) => return Ok(answer),
            Ok((_, failure)) => {
                let Failure { slot, message } = super::decode(&failure)?;
                return Err(slot
                    .map_or(Error::Failed(message.clone()), |slot| Error::Episode { slot, cause: message }));
            }
            Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                format!(
                    "stalled: it gave no answer in {} s, which is what `env.timeout` allows",
                    self.timeout.as_secs_f64()
                )
            }
            Err(cause) => {
                self.wait().map_or(format!("broke off: {cause}"), |status| format!("died, with {status}"))
            }
        };
        drop(self.child.stdout.take());
        Err(self.broken.insert(Error::Failed(format!("the Python worker {cause}"))).clone())
    }

    fn wait(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        while start.elapsed() < FAREWELL && self.child.try_wait().ok()?.is_none() {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.child.try_wait().ok()?
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.socket.get_ref().shutdown(Shutdown::Both));
        self.wait();
        drop((self.child.kill(), self.child.wait()));
    }
}

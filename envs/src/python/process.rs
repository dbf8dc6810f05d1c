//! A Python worker process, which answers each frame within a time limit and never outlives us.

use std::collections::BTreeSet;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::frames::{self, Failure};
use super::{INTERPRETER, lock};
use crate::Error;

/// The time that a worker gets to close its environments.
const FAREWELL: Duration = Duration::from_secs(1);
/// Imports can take long on a cluster's file system, whatever a step may take.
const LEAST_START: Duration = Duration::from_secs(60);
/// How often we look whether a silent worker is alive.
const GLANCE: Duration = Duration::from_millis(10);

/// The name and the source of each of the worker's modules, after those that it imports.
const MODULES: [[&str; 2]; 11] = [
    ["wrappers", include_str!("worker/wrappers.py")],
    ["generators", include_str!("worker/generators.py")],
    ["spaces", include_str!("worker/spaces.py")],
    ["values", include_str!("worker/values.py")],
    ["tasks", include_str!("worker/tasks.py")],
    ["benchmark", include_str!("worker/benchmark.py")],
    ["factory", include_str!("worker/factory.py")],
    ["info", include_str!("worker/info.py")],
    ["pictures", include_str!("worker/pictures.py")],
    ["episodes", include_str!("worker/episodes.py")],
    ["main", include_str!("worker/main.py")],
];

/// The warnings that have been shown. Every worker of an environment sends the same ones.
static WARNINGS: Mutex<BTreeSet<Vec<u8>>> = Mutex::new(BTreeSet::new());

pub(super) struct Process {
    link: BufReader<Link>,
    /// Why it takes no more requests.
    broken: Option<Error>,
}

/// The socket to a worker. Reads and writes fail once the worker has died or stalled.
struct Link {
    /// Its standard output is a pipe that we hold and never read. When that closes, however this
    /// process ends, a watchdog in the worker kills the worker's process group.
    child: Child,
    socket: UnixStream,
    timeout: Duration,
    /// The process that started the worker. A fork of it has the same socket, and must leave it alone.
    owner: u32,
}

impl Process {
    /// Starts a worker, and returns its answer to `request`.
    pub fn open(request: &[u8], timeout: Duration) -> Result<(Self, Vec<u8>), Error> {
        let interpreter = INTERPRETER.get().map_or(Path::new("python3"), |path| path);
        let cannot = |cause| {
            Error::Input(format!(
                "cannot start `{}`, which must be on the PATH: {cause}",
                interpreter.display()
            ))
        };
        let (socket, theirs) = UnixStream::pair().map_err(cannot)?;
        socket.set_read_timeout(Some(GLANCE)).and(socket.set_write_timeout(Some(GLANCE))).map_err(cannot)?;
        let mut command = Command::new(interpreter);
        // In a group of its own it does not get the terminal's Ctrl-C, so an iteration can end.
        command.args(["-u", "-c", include_str!("boot.py")]).args(MODULES.as_flattened()).process_group(0);
        for name in ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONHASHSEED"] {
            command.env(name, std::env::var_os(name).unwrap_or("1".into()));
        }
        let child = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).spawn().map_err(cannot)?;
        // It holds the worker's end of the socket, which would hide the worker's death.
        drop(command);
        let link = Link { child, socket, timeout: timeout.max(LEAST_START), owner: std::process::id() };
        let mut process = Self { link: BufReader::new(link), broken: None };
        let answer = process.ask(frames::OPEN, &[request])?;
        process.link.get_mut().timeout = timeout;
        Ok((process, answer))
    }

    /// Whether this process has it only through a fork.
    pub fn is_inherited(&self) -> bool {
        self.link.get_ref().owner != std::process::id()
    }

    pub fn ask(&mut self, kind: u8, parts: &[&[u8]]) -> Result<Vec<u8>, Error> {
        if self.is_inherited() {
            let cause =
                "a Python environment's workers do not survive `fork`: make it again in the new process";
            return Err(Error::Failed(cause.into()));
        }
        if let Some(error) = &self.broken {
            return Err(error.clone());
        }
        let outcome = frames::write(self.link.get_mut(), kind, parts).and_then(|()| self.answer());
        let link = self.link.get_mut();
        let cause = match outcome {
            Ok((frames::DONE, answer)) => return Ok(answer),
            Ok((_, failure)) => {
                let Failure { slot, message } = super::decode(&failure)?;
                return Err(slot
                    .map_or(Error::Failed(message.clone()), |slot| Error::Episode { slot, cause: message }));
            }
            Err(cause) if cause.kind() == ErrorKind::TimedOut => {
                format!(
                    "stalled: it gave no answer in {} s, which is what `env.timeout` allows",
                    link.timeout.as_secs_f64()
                )
            }
            Err(cause) => {
                link.wait().map_or(format!("broke off: {cause}"), |status| format!("died, with {status}"))
            }
        };
        drop(link.child.stdout.take());
        Err(self.broken.insert(Error::Failed(format!("the Python worker {cause}"))).clone())
    }

    /// The next frame that is not a warning. Warnings go to standard error, as all that a worker prints.
    fn answer(&mut self) -> io::Result<(u8, Vec<u8>)> {
        loop {
            let (kind, body) = frames::read(&mut self.link)?;
            if kind != frames::WARNING {
                return Ok((kind, body));
            } else if lock(&WARNINGS).insert(body.clone()) {
                drop(io::stderr().write_all(&[b"warning: ", &body[..], b"\n"].concat()));
            }
        }
    }
}

impl Link {
    /// Repeats `attempt` while the worker lives and has time left. Its death alone need not close the
    /// socket, which a process that it forked holds too.
    fn patiently<T>(&mut self, mut attempt: impl FnMut(&UnixStream) -> io::Result<T>) -> io::Result<T> {
        let mut waited = Duration::ZERO;
        while waited < self.timeout {
            let start = Instant::now();
            match attempt(&self.socket) {
                Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                outcome => return outcome,
            }
            if self.child.try_wait()?.is_some() {
                return Err(ErrorKind::BrokenPipe.into());
            }
            // A longer wait means that we were suspended, as the worker may have been.
            waited += start.elapsed().min(2 * GLANCE);
        }
        Err(ErrorKind::TimedOut.into())
    }

    fn wait(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        while start.elapsed() < FAREWELL && self.child.try_wait().ok()?.is_none() {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.child.try_wait().ok()?
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.read(buffer))
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.owner != std::process::id() {
            return;
        }
        drop(self.socket.shutdown(Shutdown::Both));
        self.wait();
        drop((self.child.kill(), self.child.wait()));
    }
}

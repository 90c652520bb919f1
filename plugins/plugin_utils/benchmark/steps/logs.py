"""Read pods' logs, and store them in a directory, in S3-compatible storage, or in both."""

from __future__ import annotations

import re
from collections.abc import Container
from functools import cached_property
from pathlib import Path
from typing import Any

from ....module_utils.records import write_atomically
from ...engine.api.client import ApiError
from ...engine.findings import Finding, Refusal, RunError, failure, missing_library
from ...engine.intent.schema import TEXT, validate
from ...engine.kube.kinds import POD
from ...engine.kube.objects import Obj, labels_of
from ...engine.report.summary import Effect
from ...engine.run.driver import Driver
from ..adaptors import LiveJob
from ..cleanup import Logs
from ..kinds import BENCHMARK_LABEL
from ..option_types import ConvergeOptions

S3_TIMEOUT = 30
_S3_KEYS = ("bucket", "endpoint", "region", "prefix")
_S3_SCHEMA = {"type": "object", "required": ["bucket"], "properties": dict.fromkeys(_S3_KEYS, TEXT)}


class LogKeeper:
    def __init__(self, driver: Driver, options: ConvergeOptions) -> None:
        self._driver = driver
        self._directory, self._s3, self._cluster = options["log_dir"], options["log_s3"], options["cluster_id"]
        if not re.fullmatch(r"\w[-\w.]*", self._cluster):
            raise RunError(
                "benchmark_cluster_id becomes a directory's name. Use letters, digits and -_. only, "
                "with a letter or digit first."
            )
        try:
            self._s3 = self._s3 and validate(self._s3, _S3_SCHEMA, "benchmark_log_s3")
        except Refusal as refusal:
            raise RunError(str(refusal)) from None
        self._stores = {"benchmark_log_dir": self._to_directory} if self._directory else {}
        self._stores |= {"benchmark_log_s3": self._to_s3} if self._s3 else {}
        self.is_kept = bool(self._stores)
        # A store that has failed is not tried again in this run, because each try may take minutes.
        self.failures: dict[str, Finding] = {}
        self._stored: set[str] = set()
        if self._s3:
            _boto3()

    def collect(self, jobs: list[LiveJob], overdue: Container[str] = ()) -> Logs:
        """The logs of the pods whose UIDs are `overdue` are given up, unless they can be read now."""
        logs = Logs(self.is_kept, stored=self._stored)
        for job, pod in [(one, pod) for one in jobs for pod in one.all_pods]:
            uid = pod["metadata"]["uid"]
            if uid in self._stored and "deletionTimestamp" in pod["metadata"]:
                continue
            try:
                logs.texts[uid] = self._read(pod)
            except (ApiError, RunError) as error:
                logs.errors[uid] = str(error)
                if uid in overdue:
                    self._stored.add(uid)
            else:
                if uid not in self._stored and (not logs.texts[uid] or self._store(job, pod, logs.texts[uid])):
                    self._stored.add(uid)
        return logs

    def _read(self, pod: Obj) -> str:
        status = pod.get("status", {})
        started = [
            container["name"]
            for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
            if "waiting" not in container.get("state", {}) or container.get("restartCount")
        ]
        texts = [self._driver.client.text(f"{POD.ref(pod).path}/log", {"container": name}) for name in started]
        return "".join(text if text.endswith("\n") else f"{text}\n" for text in texts if text)

    def _store(self, job: LiveJob, pod: Obj, text: str) -> bool:
        metadata = pod["metadata"]
        # A fixed name comes again with the next run of the job, or in another namespace.
        name = metadata["name"] if "generateName" in metadata else f"{metadata['name']}-{metadata['uid'][:8]}"
        key = f"{labels_of(job.main)[BENCHMARK_LABEL] or '_'}/{self._cluster}/{job.name}/{name}.log"
        for variable, store in self._stores.items():
            if variable not in self.failures and not self._driver.run.check_mode:
                self._driver.guard()
                if problem := store(key, text):
                    self.failures[variable] = failure(variable, f"Logs cannot be stored, so pods are kept: {problem}")
        if self.is_kept and not self.failures:
            self._driver.log.effects.append(Effect(key, "log", "stored"))
        return not self.failures

    def _to_directory(self, key: str, text: str) -> str:
        try:
            write_atomically(Path(self._directory).expanduser() / key, text)
        except OSError as error:
            return str(error)
        return ""

    def _to_s3(self, key: str, text: str) -> str:
        from botocore.exceptions import BotoCoreError, ClientError

        path = "/".join(filter(None, ((self._s3.get("prefix") or "").strip("/"), key)))
        try:
            self._bucket.put_object(Bucket=self._s3["bucket"], Key=path, Body=text.encode(), ContentType="text/plain")
        except (BotoCoreError, ClientError, ValueError) as error:
            return str(error)
        return ""

    @cached_property
    def _bucket(self) -> Any:
        from botocore.config import Config

        config = Config(
            connect_timeout=S3_TIMEOUT,
            read_timeout=S3_TIMEOUT,
            retries={"total_max_attempts": 3, "mode": "standard"},
            s3={"addressing_style": "path"},
            # Many servers other than Amazon's refuse the checksums that newer clients add.
            request_checksum_calculation="when_required",
        )
        session = _boto3().Session()
        return session.client("s3", self._s3.get("region"), endpoint_url=self._s3.get("endpoint"), config=config)


def _boto3() -> Any:
    try:
        import boto3
    except ImportError:
        raise missing_library("boto3") from None
    return boto3

---
ancestor: null
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: The roles multinic, device_plugins, numa, eni and benchmark, for ansible-playbook, AWX and Argo CD.
  0.1.1:
    release_date: "2026-12-26"
    changes:
      release_summary: Fixes. Nothing needs migrating.
      security_fixes:
        - benchmark - diffs and plan files hide a Helm password in kubectl's last-applied annotation.
      minor_changes:
        - The report warns of a misspelt role variable, and of an inventory with no node to visit.
        - The accounts in deploy/runners have fewer rights. Upgrade the runner before you apply them.
        - device_plugins - one resource's failure does not end the wait for the others.
        - site - a misspelt kind, or a role's own unreadable manifests, fail that role alone.
      bugfixes:
        - multinic - blocks stay in place when a rail's selector and its NICs' names change together.
        - A run that an error cuts short counts as failed in its summary, metrics and plan files.
        - Such a run lists what it had changed, and its error no longer says that nothing was.
        - eni - check mode may last longer than 40 seconds.
        - device_plugins - a write whose answer was lost does not fail a run under the shipped account.
        - multinic - a number that rt_tables lists in hexadecimal, under a repeated name or in rt_tables.d is not taken for a new table.
        - multinic - removing a name from rt_tables keeps the bytes of the other lines.
        - multinic - a move to another data plane that has too many rails is refused with that reason.

# Upgrades one host after another, and stops at the first whose storage got slower or less safe.
#   ansible-playbook -i HOSTS upgrade-gate.ansible.yaml -e target=/data/probe -e upgrade=my-upgrade-tasks.yaml
- name: Upgrade behind a storage gate
  hosts: all
  serial: 1
  gather_facts: false
  vars:
    # It must outlast the reboot.
    reports: /var/lib/diskprobe-gate
  tasks:
    - name: Make a folder for the reports
      ansible.builtin.file:
        path: "{{ reports }}"
        state: directory
        mode: "0700"

    # A host that failed keeps this report, so that a second play does not compare the upgrade with itself.
    - name: Measure before
      ansible.builtin.shell:
        chdir: "{{ reports }}"
        cmd: diskprobe probe {{ target | quote }} --suite upgrade --format json > new.json && mv new.json before.json
        creates: before.json

    - name: Upgrade and reboot
      ansible.builtin.include_tasks: "{{ upgrade }}"

    # It exits 3 if it cannot decide, and another try often can.
    - name: Stop the rollout unless the storage passes
      ansible.builtin.command:
        chdir: "{{ reports }}"
        argv: [diskprobe, probe, "{{ target }}", --against, before.json]
      register: gate
      until: gate.rc != 3
      retries: 1
      delay: 60
      changed_when: false

    - name: Let the next upgrade measure afresh
      ansible.builtin.command:
        chdir: "{{ reports }}"
        cmd: mv before.json passed-before.json
        removes: before.json

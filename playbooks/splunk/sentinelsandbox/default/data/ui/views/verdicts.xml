<form version="1.1">
  <label>Verdicts</label>
  <description>Synthetic reproduction is triage evidence, not proof about production.</description>
  <fieldset submitButton="false">
    <input type="time" token="period">
      <label>Period</label>
      <default>
        <earliest>-24h@h</earliest>
        <latest>now</latest>
      </default>
    </input>
    <input type="dropdown" token="verdict">
      <label>Verdict</label>
      <choice value="*">All</choice>
      <choice value="SYNTHETIC_REPRODUCTION_SUCCESSFUL">Reproduced</choice>
      <choice value="NOT_REPRODUCED_IN_FIXTURE">Not reproduced</choice>
      <choice value="INCONCLUSIVE">Inconclusive</choice>
      <choice value="NO_APPROVED_FIXTURE">No approved fixture</choice>
      <choice value="POLICY_REJECTED">Rejected by policy</choice>
      <choice value="SANDBOX_ERROR">Sandbox error</choice>
      <choice value="FILE_FINDINGS">File with findings</choice>
      <choice value="FILE_NO_FINDINGS">File with no findings</choice>
      <default>*</default>
    </input>
  </fieldset>
  <row>
    <panel>
      <chart>
        <title>Verdicts over time</title>
        <search>
          <query>`sentinelsandbox_verdicts` | dedup job_id | search verdict=$verdict|s$ | timechart count by verdict</query>
          <earliest>$period.earliest$</earliest>
          <latest>$period.latest$</latest>
        </search>
        <option name="charting.chart">column</option>
        <option name="charting.chart.stackMode">stacked</option>
        <option name="charting.drilldown">none</option>
      </chart>
    </panel>
    <panel>
      <table>
        <title>Reasons</title>
        <search>
          <query>`sentinelsandbox_verdicts` | dedup job_id | search verdict=$verdict|s$ | stats count as alerts by verdict reason | sort - alerts</query>
          <earliest>$period.earliest$</earliest>
          <latest>$period.latest$</latest>
        </search>
        <option name="drilldown">none</option>
      </table>
    </panel>
  </row>
  <row>
    <panel>
      <table>
        <title>Latest verdicts</title>
        <search>
          <query>`sentinelsandbox_verdicts` | dedup job_id | search verdict=$verdict|s$ | head 1000 | table _time verdict class summary alert_id connector job_id</query>
          <earliest>$period.earliest$</earliest>
          <latest>$period.latest$</latest>
        </search>
        <option name="count">20</option>
        <option name="drilldown">none</option>
      </table>
    </panel>
  </row>
</form>

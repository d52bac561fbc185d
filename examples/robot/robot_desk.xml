<!-- robot_simulation.py adds the arm. Only the tray and the bin are fixed; they are mocap so that a layout can move them. -->
<mujoco model="desk">
  <option integrator="implicitfast" timestep="0.005" cone="elliptic" iterations="10" ls_iterations="20" impratio="10"/>
  <visual>
    <headlight diffuse="0.35 0.35 0.35" ambient="0.4 0.4 0.4" specular="0 0 0"/>
    <quality offsamples="0"/>
  </visual>
  <default>
    <default class="tray"><geom type="box" rgba="0.2 0.45 0.8 1"/></default>
    <default class="bin"><geom type="box" rgba="0.3 0.33 0.35 1"/></default>
    <default class="look"><geom contype="0" conaffinity="0" mass="0"/></default>
  </default>
  <worldbody>
    <light pos="0.3 0.3 1" dir="-0.2 -0.3 -1" directional="true" diffuse="0.4 0.4 0.4" castshadow="false"/>
    <camera name="front" pos="0.6 0 0.5" xyaxes="0 1 0 -0.64 0 0.77" fovy="40"/>
    <geom name="desk" type="plane" size="1.5 1.5 1" rgba="0.76 0.68 0.57 1"/>
    <body name="tray" mocap="true">
      <geom class="tray" size="0.06 0.055 0.001" pos="0 0 0.001"/>
      <geom class="tray" size="0.002 0.055 0.006" pos="0.06 0 0.006"/>
      <geom class="tray" size="0.002 0.055 0.006" pos="-0.06 0 0.006"/>
      <geom class="tray" size="0.06 0.002 0.006" pos="0 0.055 0.006"/>
      <geom class="tray" size="0.06 0.002 0.006" pos="0 -0.055 0.006"/>
    </body>
    <body name="bin" mocap="true">
      <geom class="bin" size="0.06 0.055 0.001" pos="0 0 0.001"/>
      <geom class="bin" size="0.002 0.055 0.02" pos="0.06 0 0.02"/>
      <geom class="bin" size="0.002 0.055 0.02" pos="-0.06 0 0.02"/>
      <geom class="bin" size="0.06 0.002 0.02" pos="0 0.055 0.02"/>
      <geom class="bin" size="0.06 0.002 0.02" pos="0 -0.055 0.02"/>
    </body>
    <body name="cup">
      <freejoint name="cup"/>
      <geom type="cylinder" size="0.016 0.019" mass="0.03" rgba="0.85 0.1 0.1 1"/>
      <geom class="look" type="cylinder" size="0.013 0.0003" pos="0 0 0.019" rgba="0.35 0.03 0.03 1"/>
    </body>
    <body name="paper">
      <freejoint name="paper"/>
      <geom type="sphere" size="0.015" mass="0.008" condim="6" friction="1 0.005 0.003" rgba="1 0.9 0.1 1"/>
      <geom class="look" type="box" size="0.011 0.01 0.01" euler="20 35 10" rgba="1 0.9 0.1 1"/>
      <geom class="look" type="box" size="0.01 0.011 0.01" euler="65 10 50" rgba="1 0.9 0.1 1"/>
    </body>
  </worldbody>
</mujoco>

<!-- A planar robot that uses as much of MJCF as the reader takes. Its limbs also meet each other. -->
<mujoco>
  <compiler eulerseq="zYx" settotalmass="12"/>
  <option timestep="0.004" gravity="0 0 -8"/>
  <default>
    <joint axis="0 1 0" damping="0.3" armature="0.02"/>
    <geom type="capsule" size="0.04" friction="0.6" margin="0.002"/>
    <motor ctrlrange="-1 1" gear="25"/>
    <default class="limb">
      <joint range="-150 150" margin="0.02" solreflimit="0.03"/>
      <geom density="700" solimp="0.85 0.9"/>
      <default class="slick"><geom condim="1" priority="1" solref="-3000 -60"/></default>
    </default>
  </default>
  <worldbody>
    <light/>
    <geom type="plane" size="1 1 1" pos="0 0 -0.2" friction="0.3" solmix="3"/>
    <geom type="sphere" size="0.1" pos="0.55 0 -0.2"/>
    <body name="trunk" pos="0.1 0 0.15" euler="0 10 0">
      <joint type="slide" axis="1 0 0" ref="0.1"/>
      <joint type="slide" axis="0.2 0 1" damping="0"/>
      <joint pos="0.05 0 0.02" ref="10"/>
      <geom size="0.05 0.2" zaxis="1 0 0.1"/>
      <site/>
      <body name="load" pos="-0.1 0 0.1" axisangle="0 1 0 25">
        <inertial pos="0.02 0 0" mass="2" fullinertia="0.02 0.03 0.025 0.001 0.002 0"/>
        <geom type="box" size="0.08 0.05 0.03" contype="0" conaffinity="0"/>
      </body>
      <body name="arm" pos="0.2 0 0" quat="0 0 0 2" childclass="limb">
        <joint name="shoulder" stiffness="3" springref="20"/>
        <geom fromto="0 0 0 0 0 -0.25"/>
        <frame pos="0 0 -0.25" euler="0 -60 0">
          <body name="forearm">
            <joint name="elbow" axis="0 -1 0"/>
            <joint name="reach" type="slide" axis="0 0 1" range="-0.05 0.05" stiffness="200" margin="0"/>
            <geom size="0.03 0.15" pos="0 0 -0.15"/>
            <geom type="sphere" class="slick" size="0.05" pos="0 0 -0.3" mass="0.3"/>
          </body>
        </frame>
      </body>
      <body name="leg" pos="-0.2 0 0" xyaxes="0 1 0 -1 0 0" childclass="limb">
        <joint name="hip" axis="1 0 0" pos="0 0 0.03"/>
        <geom size="0.04 0.12" pos="0 0 -0.12"/>
        <body name="foot" pos="0 0 -0.24">
          <joint name="ankle" axis="1 0 0"/>
          <geom fromto="0 0 0 0 -0.25 0"/>
          <geom type="cylinder" size="0.05 0.02" contype="0" conaffinity="0"/>
        </body>
      </body>
    </body>
  </worldbody>
  <contact><exclude body1="foot" body2="trunk"/></contact>
  <actuator>
    <motor joint="shoulder"/>
    <motor joint="shoulder" gear="-5" forcerange="-0.3 0.6"/>
    <motor joint="elbow" gear="10"/>
    <motor joint="reach" gear="30"/>
    <general joint="hip" ctrlrange="-0.5 1"/>
    <motor joint="ankle" gear="8"/>
  </actuator>
</mujoco>
